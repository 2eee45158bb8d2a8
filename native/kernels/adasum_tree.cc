#include "kernels/adasum_tree.h"

#include <algorithm>
#include <type_traits>

#include "kernels/half.h"

namespace hcomd {
namespace {

// Calls `body` with a value of the dtype's C++ type.
template <typename Body>
void withFloatType(Dtype dtype, const Body& body) {
  if (dtype == Dtype::kFloat16) return body(Float16{});
  if (dtype == Dtype::kBfloat16) return body(Bfloat16{});
  if (dtype == Dtype::kFloat32) return body(float{});
  body(double{});
}

template <typename T>
double widen(T value) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

template <typename T>
T narrow(double value) {
  if constexpr (std::is_class_v<T>) {
    return T::from(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

// A zero vector has no direction to project on, and leaves the other unchanged.
double weight(double dot, double squaredNorm) { return squaredNorm == 0 ? 1 : 1 - dot / (2 * squaredNorm); }

}  // namespace

AdasumTree::AdasumTree(Dtype dtype, size_t leafCount)
    : dtype_(dtype), openNodes_(leafCount), rows_(leafCount * kTile) {}

void AdasumTree::computeOpenNodes(Leaves leaves, size_t at, size_t count) {
  withFloatType(dtype_, [&]<typename T>(T) {
    for (size_t leaf = 0; leaf < leaves.size(); leaf++) {
      const T* values = reinterpret_cast<const T*>(leaves[leaf]) + at;
      std::transform(values, values + count, row(leaf), widen<T>);
    }
  });
  for (const auto& level : weights_) {
    for (size_t left = 0; left + 1 < level.size(); left += 2) {
      const double leftWeight = level[left];
      const double rightWeight = level[left + 1];
      std::transform(row(left), row(left) + count, row(left + 1), row(left / 2),
                     [=](double a, double b) { return leftWeight * a + rightWeight * b; });
    }
    if (level.size() % 2 == 1) std::copy_n(row(level.size() - 1), count, row(level.size() / 2));
  }
}

void AdasumTree::addProducts(Leaves leaves, size_t count, std::span<double> products) {
  for (size_t at = 0; at < count; at += kTile) {
    const size_t length = std::min(kTile, count - at);
    computeOpenNodes(leaves, at, length);
    for (size_t pair = 0; pair < openNodes_ / 2; pair++) {
      const double* a = row(2 * pair);
      const double* b = row(2 * pair + 1);
      double ab = 0, aa = 0, bb = 0;
      for (size_t i = 0; i < length; i++) {
        ab += a[i] * b[i];
        aa += a[i] * a[i];
        bb += b[i] * b[i];
      }
      products[3 * pair] += ab;
      products[3 * pair + 1] += aa;
      products[3 * pair + 2] += bb;
    }
  }
}

void AdasumTree::closeLevel(std::span<const double> products) {
  auto& level = weights_.emplace_back(openNodes_, 1.0);
  for (size_t pair = 0; pair < openNodes_ / 2; pair++) {
    level[2 * pair] = weight(products[3 * pair], products[3 * pair + 1]);
    level[2 * pair + 1] = weight(products[3 * pair], products[3 * pair + 2]);
  }
  openNodes_ = (openNodes_ + 1) / 2;
}

void AdasumTree::evaluate(Leaves leaves, size_t count, std::byte* result) {
  for (size_t at = 0; at < count; at += kTile) {
    const size_t length = std::min(kTile, count - at);
    computeOpenNodes(leaves, at, length);
    withFloatType(dtype_, [&]<typename T>(T) {
      std::transform(row(0), row(0) + length, reinterpret_cast<T*>(result) + at, narrow<T>);
    });
  }
}

}  // namespace hcomd
