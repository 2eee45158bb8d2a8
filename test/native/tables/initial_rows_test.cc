#include "tables/initial_rows.h"

#include "check.h"
#include "kernels/lanes.h"

namespace hcomd {
namespace {

constexpr uint32_t kDim = 37;
constexpr size_t kKeys = 4000;

std::vector<float> valuesOf(const Init& init) {
  const TableShape shape{.row = {.dim = kDim}, .init = init};
  InitialRows initial(shape);
  std::vector<float> values(kKeys * kDim);
  for (size_t key = 0; key < kKeys; key++)
    std::memcpy(&values[key * kDim], initial.of(key), kDim * sizeof(float));
  return values;
}

uint64_t hashOf(const std::vector<float>& values) {
  return hashString({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

// Stored tables depend on these. Never change them.
TEST(theBitsAreTheSameOnEveryMachineAndInEveryRelease) {
  for (const size_t lanes : {4, 8, 16}) {
    mostLanes = lanes;
    const uint64_t uniform = hashOf(valuesOf({InitType::kUniform, -0.25F, 0.75F, 1}));
    const uint64_t normal = hashOf(valuesOf({InitType::kNormal, 0.5F, 0.01F, uint64_t{1} << 52}));
    CHECK(uniform == 14230471976434741184U && normal == 512043067860280062U, uniform, " and ", normal,
          " with ", lanes, " lanes");
  }
}

// Kolmogorov and Smirnov's test, at a level of 0.001.
template <typename Share>
void checkDistribution(std::vector<float> values, const Share& shareBelow) {
  const auto count = static_cast<double>(values.size());
  std::ranges::sort(values);
  for (size_t i = 0; i < values.size(); i++)
    CHECK(std::abs(shareBelow(values[i]) - static_cast<double>(i) / count) < 1.95 / std::sqrt(count),
          values[i]);
}

TEST(theValuesFollowTheirDistribution) {
  checkDistribution(valuesOf({InitType::kUniform, -1, 4, 0}), [](double x) { return (x + 1) / 4; });
  checkDistribution(valuesOf({InitType::kNormal, 3, 2, 0}),
                    [](double x) { return std::erfc((3 - x) / 2 / std::sqrt(2.0)) / 2; });
}

TEST(neighbouringColumnsKeysAndSeedsAreUnrelated) {
  const std::vector<float> values = valuesOf({InitType::kNormal, 0, 1, 0});
  const std::vector<float> nextSeed = valuesOf({InitType::kNormal, 0, 1, 1});
  const size_t count = values.size() - kDim;
  for (const float* others : {&values[1], &values[kDim], nextSeed.data(), &nextSeed[kDim]}) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i] * others[i];
    CHECK(std::abs(sum) < 4 * std::sqrt(count), sum);
  }
}

}  // namespace
}  // namespace hcomd
