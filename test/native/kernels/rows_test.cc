// The kernels over a table's rows, at each width of register, against plain loops.
#include <random>

#include "check.h"
#include "kernels/decoders.h"
#include "kernels/dots.h"
#include "kernels/gather.h"
#include "kernels/optimizer.h"

namespace hcomd {
namespace {

constexpr std::array<size_t, 3> kWidths = {4, 8, 16};
constexpr std::array<size_t, 8> kDims = {2, 8, 18, 32, 64, 94, 128, 300};

std::vector<float> randomFloats(size_t count, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 20'001) / 10'000 - 1;
  return values;
}

template <Encoding kEncoding>
void checkPooling(size_t dim, float mostError) {
  std::mt19937 random(dim);
  std::vector<std::vector<std::byte>> encoded;
  std::vector<const std::byte*> pointers;
  for (size_t i = 0; i < 12; i++) {
    const std::vector<float> row = randomFloats(dim, random);
    // One byte in, as no row need be aligned.
    std::byte* bytes = &encoded.emplace_back(encodedBytes(kEncoding, dim) + 1)[1];
    CHECK(encodeRow(kEncoding, dim, row.data(), bytes));
    std::vector<float> decoded(dim);
    decodeRow(kEncoding, dim, bytes, decoded.data());
    for (size_t j = 0; j < dim; j++)
      CHECK(decoded[j] == Decoder<kEncoding>(PortableLanes{}, bytes, dim).at(j) &&
            std::abs(decoded[j] - row[j]) <= mostError);
    pointers.push_back(i % 4 == 1 ? nullptr : bytes);
  }
  const std::vector<uint32_t> offsets = {0, 1, 2, 2, 5, 12};
  const std::vector<float> weights = randomFloats(pointers.size(), random);
  const size_t stride = dim + 3;
  for (const Pooling pooling :
       {Pooling{PoolingMode::kSum, offsets}, Pooling{PoolingMode::kSum, offsets, weights},
        Pooling{PoolingMode::kMean, offsets}, Pooling{PoolingMode::kMax, offsets}}) {
    std::vector<float> output(pooling.bagCount() * stride, 7);
    poolRows({pointers, kEncoding, dim, [](size_t) { return nullptr; }}, pooling, {output.data(), stride},
             [] { return true; });
    for (size_t at = 0; at < output.size(); at++) {
      const size_t bag = at / stride, j = at % stride;
      float expected = j < dim ? 0 : 7, size = 0;
      for (size_t i = offsets[bag]; j < dim && i < offsets[bag + 1]; i++) {
        if (pointers[i] == nullptr) continue;
        const float value = Decoder<kEncoding>(PortableLanes{}, pointers[i], dim).at(j) *
                            (pooling.weights.empty() ? 1 : weights[i]);
        expected =
            pooling.mode == PoolingMode::kMax && size > 0 ? std::max(expected, value) : expected + value;
        size++;
      }
      if (pooling.mode == PoolingMode::kMean && size > 0) expected /= size;
      CHECK(output[at] == expected, kEncodingNames[static_cast<size_t>(kEncoding)], " of dim ", dim, " at ",
            at);
    }
  }
}

TEST(everyEncodingPoolsToTheSameBitsAtEveryWidth) {
  for (const size_t width : kWidths) {
    mostLanes = width;
    for (const size_t dim : kDims) {
      checkPooling<Encoding::kFloat32>(dim, 0);
      checkPooling<Encoding::kFloat16>(dim, 0x1p-12F);
      checkPooling<Encoding::kBfloat16>(dim, 0x1p-9F);
      checkPooling<Encoding::kInt8>(dim, 1.01F / 255);
      checkPooling<Encoding::kInt4>(dim, 1.01F / 15);
    }
  }
}

TEST(everyOptimizerGivesTheSameBitsAtEveryWidth) {
  for (const auto type :
       {OptimizerType::kSgd, OptimizerType::kAdagrad, OptimizerType::kRowwiseAdagrad, OptimizerType::kAdam}) {
    const Optimizer optimizer{type, 1e-8F, 0.1F, 0.1F, 0.001F};
    for (const size_t dim : kDims) {
      std::vector<std::vector<float>> rows;
      for (const size_t width : kWidths) {
        mostLanes = width;
        std::mt19937 random(dim);
        std::vector<float>& row = rows.emplace_back(dim);
        std::vector<float> state(optimizer.stateFloats(dim));
        for (int step = 0; step < 5; step++)
          CHECK(optimizer.update(dim, randomFloats(dim, random).data(), 0.1F, row.data(), state.data()));
      }
      CHECK(rows[0] == rows[1] && rows[0] == rows[2] && rows[0].back() != 0, "dim ", dim);
    }
  }
}

TEST(dotsAreWithinTheErrorThatNearestAllowsFor) {
  for (const size_t width : kWidths) {
    mostLanes = width;
    for (const size_t dim : kDims) {
      for (const size_t count : {1, 7, 8, 90}) {
        std::mt19937 random(dim);
        const std::vector<float> queries = randomFloats(count * dim, random);
        const Dots dots(queries, dim);
        constexpr size_t kRows = 2 * Dots::kRowsAtOnce;
        std::vector<float> rows(kRows * dots.rowStride()), products(kRows * dots.dotsStride()),
            squares(kRows);
        for (size_t row = 0; row < kRows; row++)
          std::ranges::copy(randomFloats(dim, random), &rows[row * dots.rowStride()]);
        dots.run(rows, products.data(), squares.data());
        const auto check = [&](float actual, const float* a, const float* b) {
          double exact = 0, magnitude = 0;
          for (size_t j = 0; j < dim; j++) {
            exact += double{a[j]} * b[j];
            magnitude += std::abs(a[j] * b[j]);
          }
          CHECK(std::abs(actual - exact) <= magnitude * dim * 0x1p-23, count, " queries of dim ", dim);
        };
        for (size_t row = 0; row < kRows; row++) {
          const float* values = &rows[row * dots.rowStride()];
          check(squares[row], values, values);
          for (size_t q = 0; q < count; q++)
            check(products[row * dots.dotsStride() + q], values, &queries[q * dim]);
        }
      }
    }
  }
}

TEST(stochasticRoundingIsUnbiasedAndPicksANeighbour) {
  struct Case {
    Encoding encoding;
    float low;
    float gap;
  };
  for (const auto [encoding, low, gap] :
       {Case{Encoding::kFloat16, 1, 0x1p-10F}, Case{Encoding::kFloat16, -3, -0x1p-9F},
        Case{Encoding::kFloat16, 0x1p-20F, 0x1p-24F}, Case{Encoding::kFloat16, 0, 0x1p-24F},
        Case{Encoding::kBfloat16, 100, 0.5F}}) {
    std::vector<float> values(40'000, low + gap / 8);
    roundStochastically(encoding, values.size(), values.data(), 1);
    const auto moved = std::ranges::count(values, low + gap);
    CHECK(moved + std::ranges::count(values, low) == 40'000 && std::abs(moved - 5000) < 300, low, ": ",
          moved);
  }
}

}  // namespace
}  // namespace hcomd
