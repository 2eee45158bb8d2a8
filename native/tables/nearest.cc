#include "tables/nearest.h"

#include <cfloat>

#include "kernels/dots.h"
#include "kernels/lanes.h"
#include "tables/neighbours.h"

namespace hcomd {
namespace {

// Rows are copied out under the shard's lock and scored without it, so a step must fit the cache.
constexpr size_t kStepBytes = 128 << 10;
// Outside these a float32 sum of squares may have lost more than its rounding.
constexpr float kLeastSquares = 1e-24F;
constexpr float kMostSquares = 1e36F;

template <typename Term>
double sumOver(size_t dim, const Term& term) {
  std::array<double, 4> sums{};
  size_t j = 0;
  for (; j + sums.size() <= dim; j += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); lane++) sums[lane] += term(j + lane);
  }
  for (; j < dim; j++) sums[0] += term(j);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double dotOf(const float* a, const float* b, size_t dim) {
  return sumOver(dim, [=](size_t j) { return double{a[j]} * b[j]; });
}

class Search {
 public:
  Search(const Shard& shard, std::span<const float> queries, size_t k, Metric metric)
      : shard_(shard),
        dim_(shard.shape().row.dim),
        count_(queries.size() / dim_),
        queries_(queries),
        metric_(metric),
        slack_(static_cast<float>(dim_ + 16) * FLT_EPSILON),
        dots_(queries, dim_),
        stepRows_(roundUp(kStepBytes / sizeof(float) / (dots_.rowStride() + dots_.dotsStride()) + 1,
                          Dots::kRowsAtOnce)),
        rows_(stepRows_ * dots_.rowStride()),
        products_(stepRows_ * dots_.dotsStride()),
        squares_(stepRows_),
        norms_(count_),
        bars_(count_, -INFINITY),
        neighbours_(shard.shape().keyType, count_, k) {
    for (size_t q = 0; q < count_; q++) {
      exactNorms_.push_back(std::sqrt(dotOf(&queries[q * dim_], &queries[q * dim_], dim_)));
      norms_[q] = trustedNorm(static_cast<float>(std::min<double>(exactNorms_[q] * exactNorms_[q], FLT_MAX)));
    }
  }

  Batch run(const GoOn& wanted) {
    const uint64_t sequence = shard_.view().sequence();
    const Shard::Visit copy = [&](const ShardView& view, std::span<const uint32_t> positions) {
      // A key that is deleted and written again can then come twice.
      mayRepeat_ = shard_.shape().hashed() && view.sequence() != sequence;
      return copyRows(view, positions);
    };
    for (std::optional<Shard::Cursor> cursor = 0; cursor;) {
      if (!wanted()) throw Error(code::kCancelled, "the client has left");
      cursor = shard_.walk(*cursor, stepRows_, copy);
      scoreRows();
    }
    return neighbours_.finish();
  }

 private:
  // NaN, which rules nothing out, where the bound on the error does not hold.
  static float trustedNorm(float squares) {
    return squares > kLeastSquares && squares < kMostSquares ? std::sqrt(squares) : NAN;
  }

  size_t copyRows(const ShardView& view, std::span<const uint32_t> positions) {
    const RowLayout& row = shard_.shape().row;
    pointers_.clear();
    keyEnds_.assign(1, 0);
    keyText_.clear();
    for (uint64_t buffer = 0; const uint32_t position : positions) {
      pointers_.push_back(view.rowAt(position));
      keyEnds_.push_back(keyText_.append(shard_.keyAt(view, position, buffer)).size());
    }
    decodeRows({pointers_, row.encoding, row.dim}, {rows_.data(), dots_.rowStride()}, [] { return true; });
    return positions.size();
  }

  void scoreRows() {
    const size_t rows = pointers_.size();
    dots_.run(std::span(rows_).first(roundUp(rows, Dots::kRowsAtOnce) * dots_.rowStride()), products_.data(),
              squares_.data());
    vectorised([&](auto) {
      for (size_t row = 0; row < rows; row++) {
        const float norm = trustedNorm(squares_[row]);
        if (metric_ == Metric::kDot) {
          sift(row, [=, slack = slack_ * norm](float dot, float query) { return dot + slack * query; });
        } else if (metric_ == Metric::kCosine) {
          sift(row, [=, slack = 2 * slack_](float dot, float query) { return dot / (norm * query) + slack; });
        } else {
          sift(row, [=, keep = 1 - 2 * slack_](float dot, float query) {
            return 2 * dot - keep * (norm * norm + query * query);
          });
        }
      }
    });
  }

  // `mostScore(dot, queryNorm)` is at least the exact score.
  template <typename MostScore>
  void sift(size_t row, const MostScore& mostScore) {
    const float* dots = &products_[row * dots_.dotsStride()];
    const auto isRuledOut = [&](size_t q) { return mostScore(dots[q], norms_[q]) < bars_[q]; };
    uint32_t ruledOut = 0;
    for (size_t q = 0; q < count_; q++) ruledOut += isRuledOut(q) ? 1 : 0;
    for (size_t q = 0; ruledOut < count_ && q < count_; q++) {
      if (!isRuledOut(q)) offer(row, q);
    }
  }

  [[gnu::noinline]] void offer(size_t row, size_t q) {
    const float* values = &rows_[row * dots_.rowStride()];
    const float* query = &queries_[q * dim_];
    double score = 0;
    if (metric_ == Metric::kL2) {
      score -= sumOver(
          dim_, [=](size_t j) { return (double{values[j]} - query[j]) * (double{values[j]} - query[j]); });
    } else {
      score = dotOf(values, query, dim_);
    }
    if (!std::isfinite(score)) return;
    if (metric_ == Metric::kCosine && score != 0)
      score /= std::sqrt(dotOf(values, values, dim_)) * exactNorms_[q];
    const std::string_view key =
        std::string_view(keyText_).substr(keyEnds_[row], keyEnds_[row + 1] - keyEnds_[row]);
    neighbours_.offer(q, static_cast<float>(score), key, mayRepeat_);
    bars_[q] = neighbours_.bar(q);
  }

  const Shard& shard_;
  const size_t dim_;
  const size_t count_;
  const std::span<const float> queries_;
  const Metric metric_;
  // The error of a float32 product, as a share of the product of the norms.
  const float slack_;
  const Dots dots_;
  const size_t stepRows_;

  // Of the present step.
  std::vector<float> rows_;
  std::vector<float> products_;
  std::vector<float> squares_;
  std::vector<const std::byte*> pointers_;
  std::vector<size_t> keyEnds_;
  std::string keyText_;
  bool mayRepeat_ = false;

  // By query.
  std::vector<double> exactNorms_;
  std::vector<float> norms_;
  std::vector<float> bars_;
  Neighbours neighbours_;
};

}  // namespace

Batch findNearest(const Shard& shard, std::span<const float> queries, size_t k, Metric metric,
                  const GoOn& wanted) {
  if (k == 0 || queries.empty() || queries.size() % shard.shape().row.dim != 0)
    throw Error(code::kInternal, "the queries do not fit their table");
  return Search(shard, queries, k, metric).run(wanted);
}

}  // namespace hcomd
