#include "kernels/convert.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "kernels/encoding.h"
#include "kernels/half.h"
#include "kernels/unaligned.h"

namespace hcomd {
namespace {

template <typename Half>
void narrow(const float* input, std::byte* output, size_t count) {
  for (size_t i = 0; i < count; i++) storeAt(output, i, Half::from(input[i]).bits);
}

// An inexact result gets an odd last bit, so that rounding it again to 16 bits equals rounding once.
float roundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  const uint32_t towardZero =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(towardZero | 1);
}

// The smallest magnitude that rounds to infinity.
double overflowThreshold(Dtype dtype) {
  if (dtype == Dtype::kFloat16) return 0x1.ffep15;
  return dtype == Dtype::kBfloat16 ? 0x1.ffp127 : 0x1.ffffffp127;
}

void appendJson(std::string& json, float value) {
  if (std::isnan(value)) {
    json += "\"NaN\"";
  } else if (std::isinf(value)) {
    json += value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (value == 0 && std::signbit(value)) {
    json += "-0.0";  // Python reads -0 as an integer, and loses the sign.
  } else {
    std::array<char, 32> digits{};
    json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), static_cast<double>(value)).ptr);
  }
}

}  // namespace

void widenToFloat32(Dtype from, const std::byte* input, float* output, size_t count) {
  decodeRow(encodingOf(from), count, input, output);
}

void narrowFromFloat32(Dtype to, const float* input, std::byte* output, size_t count) {
  if (to == Dtype::kFloat32) {
    std::memcpy(output, input, count * sizeof(float));
  } else if (to == Dtype::kBfloat16) {
    narrow<Bfloat16>(input, output, count);
  } else {
    narrow<Float16>(input, output, count);
  }
}

std::optional<size_t> convertFloats(Dtype from, const std::byte* input, Dtype to, std::byte* output,
                                    size_t count) {
  const double threshold = overflowThreshold(to);
  std::array<float, 1024> piece{};
  for (size_t start = 0; start < count; start += piece.size()) {
    const size_t length = std::min(piece.size(), count - start);
    if (from != Dtype::kFloat64) widenToFloat32(from, input + start * sizeOf(from), piece.data(), length);
    for (size_t i = 0; i < length; i++) {
      const double value = from == Dtype::kFloat64 ? loadAt<double>(input, start + i) : piece[i];
      if (std::abs(value) >= threshold && std::isfinite(value)) return start + i;
      if (from == Dtype::kFloat64)
        piece[i] = to == Dtype::kFloat32 ? static_cast<float>(value) : roundToOdd(value);
    }
    narrowFromFloat32(to, piece.data(), output + start * sizeOf(to), length);
  }
  return std::nullopt;
}

std::string formatJsonRows(Dtype dtype, std::span<const std::byte> rows, size_t dim) {
  constexpr size_t kUsualCharacters = 21;
  std::string json = "[";
  json.reserve(rows.size() / sizeOf(dtype) * kUsualCharacters);
  std::vector<float> row(dim);
  for (size_t offset = 0; offset < rows.size(); offset += dim * sizeOf(dtype)) {
    widenToFloat32(dtype, &rows[offset], row.data(), dim);
    json += offset == 0 ? "[" : ",[";
    for (const float value : row) {
      appendJson(json, value);
      json += ',';
    }
    json.back() = ']';
  }
  json += ']';
  return json;
}

}  // namespace hcomd
