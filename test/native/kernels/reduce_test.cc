#include "kernels/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "check.h"
#include "kernels/finite.h"
#include "kernels/half.h"
#include "kernels/stream.h"

using namespace hcomd;

namespace {

// Long enough for whole blocks and a tail of every dtype.
constexpr size_t kCount = 301;

// Reduces vectors that each repeat one value, and checks that every element came out alike.
template <typename T>
T fold(Dtype dtype, Reduction reduction, const std::vector<T>& values) {
  std::vector<std::vector<T>> vectors;
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const T value : values) {
    operands.push_back(
        {reinterpret_cast<const std::byte*>(vectors.emplace_back(kCount, value).data()), false});
  }
  std::vector<T> result(kCount);
  const auto bytes = std::as_writable_bytes(std::span(result));
  reduce({dtype, reduction, operands, bytes.data(), false, kCount, values.size()});
  CHECK(std::equal(bytes.begin() + sizeof(T), bytes.end(), bytes.begin()));
  return result[0];
}

}  // namespace

TEST(integersWrapAndKeepTheirSign) {
  CHECK(fold<int8_t>(Dtype::kInt8, Reduction::kSum, {127, 1}) == -128);
  CHECK(fold<uint16_t>(Dtype::kUint16, Reduction::kProd, {65535, 65535}) == 1);
  CHECK(fold<int32_t>(Dtype::kInt32, Reduction::kProd, {1 << 30, -6}) == std::numeric_limits<int32_t>::min());
  CHECK(fold<int64_t>(Dtype::kInt64, Reduction::kSum, {9007199254740993, 1}) == 9007199254740994);
  CHECK(fold<int16_t>(Dtype::kInt16, Reduction::kMin, {3, -2, 1}) == -2);
  CHECK(fold<uint64_t>(Dtype::kUint64, Reduction::kMax, {1, ~uint64_t{0}}) == ~uint64_t{0});
}

TEST(minAndMaxPropagateNanFromEitherSide) {
  for (const Reduction reduction : {Reduction::kMin, Reduction::kMax}) {
    CHECK(std::isnan(fold<float>(Dtype::kFloat32, reduction, {NAN, 1, 2})));
    CHECK(std::isnan(fold<double>(Dtype::kFloat64, reduction, {1, NAN, 2})));
    const auto half = fold<Bfloat16>(Dtype::kBfloat16, reduction, {Bfloat16::from(1), Bfloat16::from(NAN)});
    CHECK(std::isnan(static_cast<float>(half)));
  }
}

TEST(anAverageOfHalvesDoesNotOverflowOnTheWay) {
  const Float16 largest = Float16::from(65504);
  CHECK(fold<Float16>(Dtype::kFloat16, Reduction::kAvg, {largest, largest, largest}).bits == largest.bits);
}

TEST(bothPathsGiveTheSameBits) {
  std::mt19937_64 random(1);
  for (const Dtype dtype : {Dtype::kFloat16, Dtype::kBfloat16, Dtype::kFloat32, Dtype::kFloat64}) {
    for (int trial = 0; trial < 100; trial++) {
      std::vector<uint64_t> words(3 * kCount);
      // With the top bit of every exponent clear, no NaN goes in or comes out.
      for (uint64_t& word : words) word = random() & 0xbfffbfffbfffbfff;
      const auto* data = reinterpret_cast<const std::byte*>(words.data());
      const Operand operands[] = {
          {data, false}, {data + 8 * kCount, trial % 2 == 0}, {data + 16 * kCount, false}};

      std::vector<uint64_t> chosen(kCount), portable(kCount);
      const auto into = [&](std::vector<uint64_t>& result) {
        return ReduceCall{dtype,
                          static_cast<Reduction>(trial % 5),
                          operands,
                          reinterpret_cast<std::byte*>(result.data()),
                          trial % 3 == 0,
                          kCount,
                          3};
      };
      reduce(into(chosen));
      reducePortably(into(portable));
      CHECK(chosen == portable, kDtypeNames[static_cast<size_t>(dtype)], " trial ", trial);
    }
  }
}

TEST(everyBfloat16SumRoundsAsThePortablePathDoes) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const float addend : {0.0F, 1.0F, -3e38F, INFINITY, NAN}) {
    const std::vector<Bfloat16> addends(all.size(), Bfloat16::from(addend));
    const Operand operands[] = {{reinterpret_cast<const std::byte*>(all.data()), false},
                                {reinterpret_cast<const std::byte*>(addends.data()), false}};
    std::vector<Bfloat16> sums(all.size());
    reduce({Dtype::kBfloat16, Reduction::kSum, operands, reinterpret_cast<std::byte*>(sums.data()), false,
            all.size(), 2});
    for (const uint16_t bits : all) {
      const float exact = static_cast<float>(Bfloat16{bits}) + static_cast<float>(addends[0]);
      const bool right = std::isnan(exact) ? std::isnan(static_cast<float>(sums[bits]))
                                           : sums[bits].bits == Bfloat16::from(exact).bits;
      CHECK(right, bits, " plus ", addend);
    }
  }
}

TEST(aCopyPastTheCacheMovesExactlyItsBytes) {
  std::vector<std::byte> source(10'000);
  std::mt19937 random(2);
  for (std::byte& byte : source) byte = static_cast<std::byte>(random() | 1);
  for (const size_t bytes : {0, 1, 4095, 4096, 4097, 9001}) {
    for (size_t offset = 0; offset < 70; offset++) {
      std::vector<std::byte> target(source.size()), expected(source.size());
      copyPastCache(&target[offset], &source[3], bytes);
      std::copy_n(&source[3], bytes, &expected[offset]);
      CHECK(target == expected, bytes, " bytes at ", offset);
    }
  }
}

TEST(nonFiniteValuesAreCountedAcrossPieces) {
  const float finite[] = {1, std::numeric_limits<float>::max(), -0.0F};
  const float mixed[] = {2, -INFINITY, 3, NAN};
  NonFiniteCounter counter;
  counter.add(Dtype::kFloat32, std::as_bytes(std::span(finite)));
  CHECK(counter.count() == 0 && !counter.firstIndex());
  counter.add(Dtype::kFloat32, std::as_bytes(std::span(mixed)));
  counter.add(Dtype::kFloat32, std::as_bytes(std::span(mixed)));
  CHECK(counter.count() == 4 && counter.firstIndex() == 4);
}
