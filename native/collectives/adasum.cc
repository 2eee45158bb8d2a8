// Adasum on the direct pattern. For each of the ceil(log2 n) levels of its tree, one pass takes the dot
// products over each member's shares and one small step adds them up; a last pass computes the result.
#include <bit>
#include <utility>

#include "collectives/algorithms.h"
#include "collectives/slicer.h"
#include "kernels/adasum_tree.h"

namespace hcomd {
namespace {

void takeProducts(Runner& runner, const Operation& operation, uint64_t chunkBytes, AdasumTree& tree,
                  std::vector<double>& products) {
  Slicer slicer(operation, chunkBytes);
  const auto next = [&](Schedule& schedule) {
    if (slicer.done()) return false;
    const Pieces shares = slicer.next(schedule).inputs;
    const size_t count = shares[operation.self].bytes / sizeOf(operation.dtype);
    schedule.run(collectShares(schedule, shares),
                 [&, count](Schedule::Bytes leaves) { tree.addProducts(leaves, count, products); });
    return true;
  };
  runner.pass(next, Runner::kChannels);
}

// Every member adds the same numbers in the same order.
void sumOverMembers(Runner& runner, std::vector<double>& products) {
  const Memory ours = Memory::of(std::as_writable_bytes(std::span(products)));
  bool scheduled = false;
  const auto next = [&](Schedule& schedule) {
    if (std::exchange(scheduled, true)) return false;
    const Memory offered = schedule.scratch(ours.bytes);
    schedule.copy(ours, offered);
    const Reducer sum{Dtype::kFloat64, Reduction::kSum};
    sum.conclude(schedule, collectShares(schedule, Pieces(runner.team().size(), offered)), ours);
    return true;
  };
  runner.pass(next, 1);
}

void runOnVector(Runner& runner, const Operation& operation, uint64_t chunkBytes) {
  AdasumTree tree(operation.dtype, operation.size());
  while (!tree.complete()) {
    std::vector<double> products(tree.productCount());
    takeProducts(runner, operation, chunkBytes, tree, products);
    sumOverMembers(runner, products);
    tree.closeLevel(products);
  }

  Phases phases = directPhases();
  phases.reduceScatter = [&](Schedule& schedule, const Reducer&, const Pieces& shares, Memory result) {
    schedule.run(collectShares(schedule, shares), [&, result](Schedule::Bytes leaves) {
      tree.evaluate(leaves, result.bytes / sizeOf(operation.dtype), result.data());
    });
  };
  runPhases(runner, operation, phases, chunkBytes);
}

}  // namespace

void runAdasum(Runner& runner, const Operation& operation, uint64_t chunkBytes) {
  const uint64_t passes = std::bit_width(operation.size() - 1) + 1;
  runner.beginOperation(operation.totalBytes, passes * Slicer::totalBytes(operation));
  if (operation.tensors.empty()) return runOnVector(runner, operation, chunkBytes);

  Operation single = operation;
  single.tensors.clear();
  for (const Memory& tensor : operation.tensors) {
    single.input = single.output = tensor;
    single.count = tensor.bytes / sizeOf(operation.dtype);
    runOnVector(runner, single, chunkBytes);
  }
}

}  // namespace hcomd
