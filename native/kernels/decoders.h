#pragma once

#include "kernels/encoding.h"
#include "kernels/lanes.h"

namespace hcomd {

// Reads one encoded row as floats, a register at a time, so that a kernel needs no widened copy.
template <Encoding kEncoding>
class Decoder {
 public:
  template <typename Lanes>
  Decoder(Lanes /*lanes*/, const std::byte* row, size_t dim) : row_(row) {
    if constexpr (kEncoding == Encoding::kInt8) {
      scale_ = loadAt<float>(row + dim, 0);
      bias_ = loadAt<float>(row + dim, 1);
    } else if constexpr (kEncoding == Encoding::kInt4) {
      Lanes::float16Pair(row + dim / 2, scale_, bias_);
    }
  }

  float at(size_t j) const {
    if constexpr (kEncoding == Encoding::kFloat32) return loadAt<float>(row_, j);
    if constexpr (kEncoding == Encoding::kFloat16)
      return static_cast<float>(Float16{loadAt<uint16_t>(row_, j)});
    if constexpr (kEncoding == Encoding::kBfloat16)
      return static_cast<float>(Bfloat16{loadAt<uint16_t>(row_, j)});
    const int code = kEncoding == Encoding::kInt8 ? byteAt(row_, j) : nibbleAt(row_, j);
    return std::fma(static_cast<float>(code), scale_, bias_);
  }

  // From `j` on, which is a multiple of the register's length.
  template <typename Lanes>
  void load(Lanes /*lanes*/, size_t j, typename Lanes::Floats& values) const {
    if constexpr (kEncoding == Encoding::kFloat32) loadLanes(row_ + j * sizeof(float), values);
    if constexpr (kEncoding == Encoding::kFloat16) Lanes::float16s(row_ + 2 * j, values);
    if constexpr (kEncoding == Encoding::kBfloat16) Lanes::bfloat16s(row_ + 2 * j, values);
    if constexpr (kEncoding == Encoding::kInt8) Lanes::bytes(row_ + j, values);
    if constexpr (kEncoding == Encoding::kInt4) Lanes::nibbles(row_ + j / 2, values);
    if constexpr (kEncoding >= Encoding::kInt8) Lanes::scaleFused(values, scale_, bias_);
  }

 private:
  const std::byte* row_;
  float scale_ = 0;
  float bias_ = 0;
};

// Runs `kernel(lanes, std::type_identity<Decoder<encoding>>)`, vectorised.
template <typename Kernel>
void withDecoder(Encoding encoding, const Kernel& kernel) {
  const auto run = [&](auto decoder) { vectorised([&](auto lanes) { kernel(lanes, decoder); }); };
  if (encoding == Encoding::kFloat32) return run(std::type_identity<Decoder<Encoding::kFloat32>>{});
  if (encoding == Encoding::kFloat16) return run(std::type_identity<Decoder<Encoding::kFloat16>>{});
  if (encoding == Encoding::kBfloat16) return run(std::type_identity<Decoder<Encoding::kBfloat16>>{});
  if (encoding == Encoding::kInt8) return run(std::type_identity<Decoder<Encoding::kInt8>>{});
  run(std::type_identity<Decoder<Encoding::kInt4>>{});
}

}  // namespace hcomd
