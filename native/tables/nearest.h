#pragma once

#include "kernels/gather.h"
#include "tables/shard.h"

namespace hcomd {

enum class Metric : uint8_t { kCosine, kDot, kL2 };
inline constexpr std::array<std::string_view, 3> kMetricNames = {"cosine", "dot", "l2"};

// The `k` rows of a shard that are nearest to each finite query, as `Neighbours` gives them. An `l2` score is
// the squared distance, negated. Rows that are not finite are never near. May run beside the shard's changes.
//
// Fast float32 products only rule rows out, with a margin for their error. The rest are scored in float64, so
// every machine gives the same order.
Batch findNearest(const Shard& shard, std::span<const float> queries, size_t k, Metric metric,
                  const GoOn& wanted);

}  // namespace hcomd
