#include "kernels/checksum.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu.h"
#include "kernels/prefetch.h"
#include "kernels/unaligned.h"

namespace hcomd {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);

// `kTables[n][byte]` is the remainder of that byte with n zeros after it.
constexpr auto kTables = [] {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  std::array<std::array<uint32_t, 256>, kWordBytes> tables{};
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) * kPolynomial);
      table[byte] = crc;
    }
  }
  return tables;
}();

#if defined(__x86_64__)
// The instruction takes three cycles, and a new one can start in each.
constexpr size_t kPiecesAtOnce = 4;
constexpr size_t kLineBytes = 64;
constexpr size_t kPrefetchBytes = 1024;

template <bool kCopies>
HCOMD_AVX2 void sumSideBySide(const std::byte* pieces, uint32_t* sums, std::byte* copy) {
  std::array<uint64_t, kPiecesAtOnce> crcs;
  crcs.fill(UINT32_MAX);
  for (size_t line = 0; line < kChecksumPieceBytes; line += kLineBytes) {
    for (size_t piece = 0; piece < kPiecesAtOnce; piece++)
      prefetch(pieces + piece * kChecksumPieceBytes + (line + kPrefetchBytes) % kChecksumPieceBytes);
    for (size_t at = line; at < line + kLineBytes; at += kWordBytes) {
      for (size_t piece = 0; piece < kPiecesAtOnce; piece++) {
        uint64_t word = loadAt<uint64_t>(pieces + piece * kChecksumPieceBytes + at, 0);
        if constexpr (kCopies) {
          asm("" : "+r"(word));  // One load serves both, as a client may be changing the source.
          std::memcpy(copy + piece * kChecksumPieceBytes + at, &word, kWordBytes);
        }
        crcs[piece] = _mm_crc32_u64(crcs[piece], word);
      }
    }
  }
  for (size_t piece = 0; piece < kPiecesAtOnce; piece++) sums[piece] = ~static_cast<uint32_t>(crcs[piece]);
}
#endif

}  // namespace

uint32_t crc32c(std::span<const std::byte> bytes) {
  uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= kWordBytes; bytes = bytes.subspan(kWordBytes)) {
    const uint64_t word = loadAt<uint64_t>(bytes.data(), 0) ^ crc;
    crc = 0;
    for (size_t at = 0; at < kWordBytes; at++) crc ^= kTables[kWordBytes - 1 - at][(word >> (8 * at)) & 0xff];
  }
  for (const std::byte byte : bytes) crc = (crc >> 8) ^ kTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

void sumPieces(std::span<const std::byte> bytes, uint32_t* sums, std::byte* copy) {
  size_t at = 0;
#if defined(__x86_64__)
  constexpr size_t kStride = kPiecesAtOnce * kChecksumPieceBytes;
  for (; hasAvx2() && bytes.size() - at >= kStride; at += kStride, sums += kPiecesAtOnce) {
    if (copy != nullptr) {
      sumSideBySide<true>(&bytes[at], sums, copy + at);
    } else {
      sumSideBySide<false>(&bytes[at], sums, nullptr);
    }
  }
#endif
  for (; at < bytes.size(); at += kChecksumPieceBytes) {
    const std::byte* piece = &bytes[at];
    const size_t length = std::min(kChecksumPieceBytes, bytes.size() - at);
    if (copy != nullptr) piece = static_cast<const std::byte*>(std::memcpy(copy + at, piece, length));
    *sums++ = crc32c({piece, length});
  }
}

}  // namespace hcomd
