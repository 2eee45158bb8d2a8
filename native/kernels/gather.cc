#include "kernels/gather.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/decoders.h"
#include "kernels/prefetch.h"

namespace hcomd {
namespace {

// Gives the rows in order, with stand-ins, and asks `GoOn` on the way.
class RowReader {
 public:
  RowReader(const ScatteredRows& rows, const GoOn& goOn, size_t dim)
      : rows_(rows),
        pointers_(rows.pointers),
        goOn_(goOn),
        askingMask_(std::bit_floor((size_t{1} << 20) / dim) - 1),
        prefetcher_(rows.pointers, encodedBytes(rows.encoding, dim)) {}

  bool stopsAt(size_t i) const { return ((i + 1) & askingMask_) == 0 && !goOn_(); }

  const std::byte* at(size_t i) const {
    prefetcher_.aheadOf(i);
    return pointers_[i] != nullptr ? pointers_[i] : rows_.standIn(i);
  }

 private:
  const ScatteredRows& rows_;
  RowPointers pointers_;
  const GoOn& goOn_;
  size_t askingMask_;
  RowPrefetcher prefetcher_;
};

// Calls `combine(pooled, values)` with registers, and with single floats for the rest.
template <typename Lanes, typename Row, typename Combine>
void combineRow(Lanes lanes, const Row& row, size_t dim, float* pooled, const Combine& combine) {
  size_t j = 0;
  for (typename Lanes::Floats values{}, sofar{}; j + Lanes::kCount <= dim; j += Lanes::kCount) {
    row.load(lanes, j, values);
    loadLanes(pooled + j, sofar);
    combine(sofar, values);
    storeLanes(pooled + j, sofar);
  }
  for (; j < dim; j++) combine(pooled[j], row.at(j));
}

// With a `kDim` that is not zero the loops over a row are unrolled, and a bag's result stays in registers.
template <typename Lanes, typename Row, size_t kDim>
void pool(Lanes lanes, const ScatteredRows& rows, const GoOn& goOn, const Pooling pooling, FloatRows output) {
  constexpr size_t kBagsAhead = 4;
  const size_t dim = kDim > 0 ? kDim : rows.dim;
  const RowReader reader(rows, goOn, dim);
  for (size_t bag = 0; bag < pooling.bagCount(); bag++) {
    std::array<float, kDim> registers{};
    float* pooled = kDim > 0 ? registers.data() : output.at(bag);
    // The hardware does not foresee rows that lie apart.
    for (size_t j = 0; output.stride > dim && bag + kBagsAhead < pooling.bagCount() && j < dim; j += 16)
      prefetch<true>(output.at(bag + kBagsAhead) + j);
    uint32_t size = 0;
    for (size_t i = pooling.offsets[bag], end = pooling.offsets[bag + 1]; i < end; i++) {
      if (reader.stopsAt(i)) return;
      const std::byte* encoded = reader.at(i);
      if (encoded == nullptr) continue;
      const auto with = [&](const auto& combine) {
        combineRow(lanes, Row(lanes, encoded, dim), dim, pooled, combine);
      };
      const float weight = pooling.weights.empty() ? 1 : pooling.weights[i];
      if (size++ == 0) {
        // A sum starts from +0, and a maximum keeps the sign of a zero.
        const float start = pooling.mode == PoolingMode::kMax ? -0.0F : 0.0F;
        with([=](auto& sofar, const auto& values) { sofar = start + weight * values; });
      } else if (pooling.mode == PoolingMode::kMax) {
        // A NaN wins wherever it stands, so that it does not matter how the shards cut the bag.
        with([](auto& sofar, const auto& values) {
          // NOLINTNEXTLINE(misc-redundant-expression): std::isnan takes no register of floats.
          sofar = (values > sofar) | (values != values) ? values : sofar;
        });
      } else {
        with([=](auto& sofar, const auto& values) { sofar += weight * values; });
      }
    }
    if (size == 0) std::fill_n(pooled, dim, 0.0F);
    if (size > 1 && pooling.mode == PoolingMode::kMean) {
      for (size_t j = 0; j < dim; j++) pooled[j] /= static_cast<float>(size);
    }
    if (kDim > 0) std::copy_n(pooled, dim, output.at(bag));
  }
}

}  // namespace

void copyRows(const ScatteredRows& rows, std::byte* output, const GoOn& goOn) {
  const RowReader reader(rows, goOn, rows.dim);
  const size_t rowBytes = encodedBytes(rows.encoding, rows.dim);
  for (size_t i = 0; i < rows.pointers.size() && !reader.stopsAt(i); i++)
    std::memcpy(output + i * rowBytes, reader.at(i), rowBytes);
}

void decodeRows(const ScatteredRows& rows, FloatRows output, const GoOn& goOn) {
  const RowReader reader(rows, goOn, rows.dim);
  for (size_t i = 0; i < rows.pointers.size() && !reader.stopsAt(i); i++)
    decodeRow(rows.encoding, rows.dim, reader.at(i), output.at(i));
}

void Pooling::validate(size_t rowCount) const {
  if (offsets.empty() || (!weights.empty() && weights.size() != rowCount)) {
    throw Error(code::kInternal, "the offsets or weights do not fit the keys");
  }
  const auto refuse = [&](size_t i, const std::string& rule) {
    throw Error(code::kInvalidRequest, text("offsets[", i, "] is ", offsets[i], "; ", rule));
  };
  if (offsets[0] != 0) refuse(0, "the first bag starts at 0");
  for (size_t i = 1; i < offsets.size(); i++) {
    if (offsets[i] < offsets[i - 1])
      refuse(i, text("it must not be below the one before it, ", offsets[i - 1]));
    if (offsets[i] > rowCount) refuse(i, text("there are only ", rowCount, " keys"));
  }
  if (offsets.back() != rowCount)
    refuse(offsets.size() - 1, text("the last must be the number of keys, ", rowCount));
}

void poolRows(const ScatteredRows& rows, const Pooling& pooling, FloatRows output, const GoOn& goOn) {
  withDecoder(rows.encoding, [&]<typename Lanes, typename Row>(Lanes lanes, std::type_identity<Row>) {
    if constexpr (!std::is_same_v<Lanes, PortableLanes>) {
      if (rows.dim == 32) return pool<Lanes, Row, 32>(lanes, rows, goOn, pooling, output);
      if (rows.dim == 64) return pool<Lanes, Row, 64>(lanes, rows, goOn, pooling, output);
      if (rows.dim == 128) return pool<Lanes, Row, 128>(lanes, rows, goOn, pooling, output);
    }
    pool<Lanes, Row, 0>(lanes, rows, goOn, pooling, output);
  });
}

}  // namespace hcomd
