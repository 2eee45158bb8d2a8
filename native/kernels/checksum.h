#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// The checksum of a version of weights, which is stored and so never changes: the CRC-32C of the list of its
// pieces' CRC-32Cs, each four bytes and little-endian. Pieces let threads and a core's pipelines share the
// work.
namespace hcomd {

inline constexpr size_t kChecksumPieceBytes = 64 << 10;

uint32_t crc32c(std::span<const std::byte> bytes);

// One sum for each piece of `bytes`, of which the last may be short. With `copy`, the same pass copies them
// there, and the sums are the copy's even if `bytes` change meanwhile.
void sumPieces(std::span<const std::byte> bytes, uint32_t* sums, std::byte* copy = nullptr);

}  // namespace hcomd
