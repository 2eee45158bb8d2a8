#include "kernels/checksum.h"

#include <algorithm>
#include <vector>

#include "check.h"

namespace hcomd {
namespace {

uint32_t bitByBit(std::span<const std::byte> bytes) {
  uint32_t crc = UINT32_MAX;
  for (const std::byte byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; bit++) crc = (crc & 1) != 0 ? (crc >> 1) ^ 0x82f63b78 : crc >> 1;
  }
  return ~crc;
}

TEST(itIsCrc32c) { CHECK(crc32c(std::as_bytes(std::span(std::string_view("123456789")))) == 0xe3069283); }

TEST(everyPathGivesEachPieceItsCrc) {
  std::vector<std::byte> bytes(9 * kChecksumPieceBytes + 13);
  uint32_t seed = 1;
  for (std::byte& byte : bytes) byte = static_cast<std::byte>((seed = seed * 1664525 + 1013904223) >> 24);
  std::vector<uint32_t> sums(10);
  sumPieces(bytes, sums.data());
  for (size_t piece = 0; piece < sums.size(); piece++) {
    const auto rest = std::span(bytes).subspan(piece * kChecksumPieceBytes);
    CHECK(sums[piece] == bitByBit(rest.first(std::min(kChecksumPieceBytes, rest.size()))), "piece ", piece);
  }

  std::vector<std::byte> copy(bytes.size());
  std::vector<uint32_t> copysSums(sums.size());
  sumPieces(bytes, copysSums.data(), copy.data());
  CHECK(copy == bytes && copysSums == sums);
}

}  // namespace
}  // namespace hcomd
