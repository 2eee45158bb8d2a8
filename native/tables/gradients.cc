#include "tables/gradients.h"

#include "kernels/lanes.h"
#include "kernels/prefetch.h"
#include "memory/shared_file.h"
#include "tables/key_numbers.h"

namespace hcomd {
namespace {

constexpr uint32_t kLeftOut = UINT32_MAX;

size_t rowCountOf(const LookupGradient& lookup) {
  return lookup.pooling ? lookup.pooling->bagCount() : lookup.keys.count();
}

void validate(const LookupGradient& lookup, size_t dim) {
  if (lookup.pooling) lookup.pooling->validate(lookup.keys.count());
  const size_t rows = rowCountOf(lookup);
  if ((rows > 0 && lookup.gradients.size() < ((rows - 1) * lookup.stride + dim) * sizeof(float)) ||
      (!lookup.counted.empty() && lookup.counted.size() != lookup.keys.count()))
    throw Error(code::kInternal, "the gradients do not fit their keys");
}

// As bits, which order as magnitudes do, with NaN above all.
uint32_t largestMagnitude(const std::byte* floats, size_t count, uint32_t largest) {
  for (size_t j = 0; j < count; j++) largest = std::max(largest, loadAt<uint32_t>(floats, j) & 0x7fffffff);
  return largest;
}

// Writes each shard's keys into `room`, and gives each key's place for its sum.
std::vector<float*> layOut(const TableShape& shape, const KeyNumbers& distinct, std::span<std::byte> room,
                           std::vector<BatchPlace>& batches) {
  const bool stringKeys = shape.keyType == KeyType::kString;
  for (uint32_t number = 0; number < distinct.count(); number++) {
    BatchPlace& batch = batches[shape.shardOf(distinct.wordOf(number))];
    batch.count++;
    batch.keyBytes += distinct.bytesOf(number).size() + (stringKeys ? sizeof(uint32_t) : 0);
  }
  std::vector<KeyWriter> writers;
  std::vector<float*> nextSums;
  size_t at = 0;
  for (BatchPlace& batch : batches) {
    batch.at = at;
    batch.rowsBytes = batch.count * shape.row.dim * sizeof(float);
    at = roundUp(at + batch.rowsBytes + batch.keyBytes, sizeof(uint64_t));
    if (at > room.size()) throw Error(code::kInternal, "the gradients' sums do not fit their buffer");
    writers.emplace_back(stringKeys, batch.count, room.data() + batch.at + batch.rowsBytes);
    nextSums.push_back(reinterpret_cast<float*>(room.data() + batch.at));
  }
  std::vector<float*> sums(distinct.count());
  for (uint32_t number = 0; number < distinct.count(); number++) {
    const ShardNumber shard = shape.shardOf(distinct.wordOf(number));
    writers[shard].add(distinct.bytesOf(number));
    sums[number] = nextSums[shard];
    nextSums[shard] += shape.row.dim;
  }
  return sums;
}

class Summer {
 public:
  Summer(size_t dim, std::span<float* const> sums) : dim_(dim), sums_(sums) {}

  // `numbers` are those of its keys.
  template <typename Lanes>
  void add(const LookupGradient& lookup, const uint32_t* numbers) {
    constexpr size_t kRowsAhead = 4;
    const auto& pooling = lookup.pooling;
    const size_t rows = rowCountOf(lookup);
    const size_t strideBytes = lookup.stride * sizeof(float);
    for (size_t row = 0; row < rows; row++) {
      const std::byte* gradient = &lookup.gradients[row * strideBytes];
      for (size_t j = 0; row + kRowsAhead < rows && j < std::min<size_t>(dim_, 128); j += 16)
        prefetch(gradient + kRowsAhead * strideBytes + j * sizeof(float));
      const size_t begin = pooling ? pooling->offsets[row] : row;
      const size_t end = pooling ? pooling->offsets[row + 1] : row + 1;
      uint32_t size = 0;
      for (size_t i = begin; i < end; i++) size += numbers[i] != kLeftOut ? 1 : 0;
      if (size == 0) largestUnused = largestMagnitude(gradient, dim_, largestUnused);
      const float share = pooling && pooling->mode == PoolingMode::kMean ? 1 / static_cast<float>(size) : 1;
      for (size_t i = begin; i < end; i++) {
        if (numbers[i] == kLeftOut) continue;
        addRow<Lanes>(gradient, pooling && !pooling->weights.empty() ? pooling->weights[i] : share,
                      numbers[i]);
      }
    }
  }

  uint32_t largestUnused = 0;

 private:
  template <typename Lanes>
  void addRow(const std::byte* gradient, float weight, uint32_t number) {
    float* sum = sums_[number];
    const size_t dim = dim_;
    // Numbers come in order, so a sum needs no zeroing before its first row.
    const bool isFirst = number == begun_;
    begun_ += isFirst ? 1 : 0;
    size_t j = 0;
    for (typename Lanes::Floats values{}, sofar{}; j + Lanes::kCount <= dim; j += Lanes::kCount) {
      loadLanes(gradient + j * sizeof(float), values);
      if (!isFirst) loadLanes(sum + j, sofar);
      storeLanes(sum + j, sofar + weight * values);
    }
    for (; j < dim; j++) sum[j] = (isFirst ? 0 : sum[j]) + weight * loadAt<float>(gradient, j);
  }

  size_t dim_;
  std::span<float* const> sums_;
  uint32_t begun_ = 0;
};

}  // namespace

SummedGradients sumGradients(const TableShape& shape, std::span<const LookupGradient> lookups, float scale,
                             std::span<std::byte> room) {
  size_t keyCount = 0;
  for (const LookupGradient& lookup : lookups) {
    validate(lookup, shape.row.dim);
    keyCount += lookup.keys.count();
  }
  KeyNumbers distinct(keyCount);
  std::vector<uint32_t> numbers;
  numbers.reserve(keyCount);
  for (const LookupGradient& lookup : lookups) {
    for (size_t i = 0; i < lookup.keys.count(); i++) {
      const bool counts = lookup.counted.empty() || lookup.counted[i] != std::byte{0};
      numbers.push_back(counts ? distinct.add(lookup.keys, i, lookup.keys.wordAt(i)) : kLeftOut);
    }
  }

  SummedGradients summed{std::vector<BatchPlace>(shape.shardCount)};
  const std::vector<float*> sums = layOut(shape, distinct, room, summed.batches);
  vectorised([&]<typename Lanes>(Lanes) {
    Summer summer(shape.row.dim, sums);
    const uint32_t* next = numbers.data();
    for (const LookupGradient& lookup : lookups) {
      summer.add<Lanes>(lookup, next);
      next += lookup.keys.count();
    }
    uint32_t largest = std::isfinite(std::bit_cast<float>(summer.largestUnused)) ? 0 : summer.largestUnused;
    for (const BatchPlace& batch : summed.batches) {
      auto* floats = reinterpret_cast<float*>(room.data() + batch.at);
      const size_t count = batch.rowsBytes / sizeof(float);
      const float factor = scale;
      for (size_t j = 0; j < (factor == 1 ? 0 : count); j++) floats[j] *= factor;
      largest = largestMagnitude(room.data() + batch.at, count, largest);
    }
    summed.largest = std::bit_cast<float>(largest);
  });
  return summed;
}

}  // namespace hcomd
