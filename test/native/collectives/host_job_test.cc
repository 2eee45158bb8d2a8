#include "collectives/host_job.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "check.h"
#include "collectives/thread_cluster.h"
#include "kernels/half.h"

using namespace hcomd;
using namespace std::chrono_literals;
using test::ThreadCluster;

namespace {

// Blocks of 16 int32, so that a few hundred elements go through every channel several times.
constexpr uint64_t kTinyChunkBytes = 64;
constexpr std::array kCounts = {0, 1, 3, 16, 1237};
constexpr std::array kPhased = {Algorithm::kDirect, Algorithm::kRing, Algorithm::kHalvingDoubling,
                                Algorithm::kTwoLevel};

template <typename Body>
void onEveryLayout(const Body& body) {
  const std::vector<std::vector<uint32_t>> layouts = {
      {0}, {0, 0}, {0, 1}, {0, 1, 2}, {0, 0, 0, 0, 0}, {0, 1, 0, 2, 0, 1, 0}, {0, 0, 0, 0, 1, 1, 1, 1}};
  for (const auto& servers : layouts) {
    ThreadCluster cluster(servers);
    body(cluster);
  }
}

template <typename T>
std::span<T> as(Memory memory) {
  return {reinterpret_cast<T*>(memory.data()), memory.bytes / sizeof(T)};
}

int32_t valueAt(size_t rank, size_t index) {
  return static_cast<int32_t>((rank + 1) * 100003 + index * (rank + 7));
}

int32_t sumAt(size_t members, size_t index) {
  int32_t sum = 0;
  for (size_t rank = 0; rank < members; rank++) sum += valueAt(rank, index);
  return sum;
}

Memory numbered(ThreadCluster& cluster, Rank rank, size_t count, size_t first = 0) {
  const Memory memory = cluster.allocate(rank, count * 4);
  for (size_t i = 0; i < count; i++) as<int32_t>(memory)[i] = valueAt(rank, first + i);
  return memory;
}

// One int32 operation per rank, which `fill` completes.
template <typename Fill>
std::vector<HostJob> describe(ThreadCluster& cluster, Algorithm algorithm, Op op, const Fill& fill) {
  cluster.freeAll();
  std::vector<HostJob> jobs;
  for (Rank rank = 0; rank < cluster.size(); rank++) {
    Operation operation{op, Dtype::kInt32, Reduction::kSum, std::vector<Rank>(cluster.size()), rank};
    std::iota(operation.members.begin(), operation.members.end(), 0);
    operation.root = cluster.size() / 2;
    fill(operation, rank);
    operation.totalBytes =
        std::max({operation.input.bytes, operation.output.bytes, bytesOf(operation.tensors)});
    jobs.push_back({{operation}, cluster.teamOf(rank), algorithm, kTinyChunkBytes});
  }
  return jobs;
}

// Also holds each rank's progress, steps and scratch against its plan.
template <typename Fill>
std::vector<Operation> run(ThreadCluster& cluster, Algorithm algorithm, Op op, const Fill& fill) {
  const auto jobs = describe(cluster, algorithm, op, fill);
  const Deadline deadline(60s);
  auto running = cluster.start(jobs, deadline);
  std::vector<Operation> operations;
  for (Rank rank = 0; rank < cluster.size(); rank++) {
    const Usage used = running[rank].get();
    const Usage planned = jobs[rank].plan();
    CHECK(used.steps == planned.steps && used.scratchBytes == planned.scratchBytes);
    operations.push_back(jobs[rank].operations[0]);
    CHECK(cluster.doneBytes(rank) == operations.back().totalBytes);
  }
  return operations;
}

template <typename Body>
void forEveryPhasedCase(const Body& body) {
  onEveryLayout([&](ThreadCluster& cluster) {
    for (const Algorithm algorithm : kPhased) {
      for (const size_t count : kCounts) body(cluster, algorithm, count);
    }
  });
}

template <typename Expected>
void expectValues(Memory memory, const Expected& expected) {
  const auto values = as<int32_t>(memory);
  for (size_t i = 0; i < values.size(); i++)
    CHECK(values[i] == expected(i), "element ", i, " of ", values.size());
}

std::vector<uint64_t> unevenCounts(size_t members, size_t count) {
  std::vector<uint64_t> counts(members);
  for (size_t member = 0; member < members; member++) counts[member] = count * ((member + 2) % 3) / 4;
  return counts;
}

}  // namespace

TEST(allreduceSumsInPlaceAndOutOfPlace) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.count = count;
      operation.input = numbered(cluster, rank, count);
      operation.output = rank % 2 == 0 ? operation.input : cluster.allocate(rank, count * 4);
    };
    for (const auto& done : run(cluster, algorithm, Op::kAllreduce, fill)) {
      expectValues(done.output, [&](size_t i) { return sumAt(cluster.size(), i); });
    }
  });
}

TEST(reduceChangesTheRootAlone) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.count = count;
      operation.input = numbered(cluster, rank, count);
      if (rank == operation.root) operation.output = operation.input;
    };
    for (const auto& done : run(cluster, algorithm, Op::kReduce, fill)) {
      expectValues(done.input, [&](size_t i) {
        return done.self == done.root ? sumAt(cluster.size(), i) : valueAt(done.self, i);
      });
    }
  });
}

TEST(broadcastCopiesTheRoot) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.count = count;
      operation.output = numbered(cluster, rank, count);
      if (rank == operation.root) operation.input = operation.output;
    };
    for (const auto& done : run(cluster, algorithm, Op::kBroadcast, fill)) {
      expectValues(done.output, [&](size_t i) { return valueAt(done.root, i); });
    }
  });
}

TEST(unevenBlocksAreScatteredAndGathered) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto counts = unevenCounts(cluster.size(), count);
    std::vector<size_t> owners;
    for (Rank rank = 0; rank < cluster.size(); rank++) owners.insert(owners.end(), counts[rank], rank);
    const auto startOf = [&](size_t rank) { return std::reduce(counts.data(), counts.data() + rank); };

    const auto scatter = [&](Operation& operation, Rank rank) {
      operation.counts = counts;
      operation.input = numbered(cluster, rank, owners.size());
      operation.output = cluster.allocate(rank, counts[rank] * 4);
    };
    for (const auto& done : run(cluster, algorithm, Op::kReduceScatterV, scatter)) {
      expectValues(done.output, [&](size_t i) { return sumAt(cluster.size(), startOf(done.self) + i); });
    }

    const auto gather = [&](Operation& operation, Rank rank) {
      operation.counts = counts;
      operation.input = numbered(cluster, rank, counts[rank], startOf(rank));
      operation.output = cluster.allocate(rank, owners.size() * 4);
    };
    for (const auto& done : run(cluster, algorithm, Op::kAllgatherV, gather)) {
      expectValues(done.output, [&](size_t i) { return valueAt(owners[i], i); });
    }
  });
}

TEST(fusedTensorsAreEachReducedInPlace) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto fill = [&](Operation& operation, Rank rank) {
      for (const size_t length : {count, size_t{1}, size_t{5}, count, size_t{40}}) {
        operation.tensors.push_back(numbered(cluster, rank, length, operation.count));
        operation.count += length;
      }
    };
    for (const auto& done : run(cluster, algorithm, Op::kAllreduce, fill)) {
      size_t first = 0;
      for (const Memory& tensor : done.tensors) {
        expectValues(tensor, [&](size_t i) { return sumAt(cluster.size(), first + i); });
        first += tensor.bytes / 4;
      }
    }
  });
}

// In float16, 2048 + 1 is 2048: only wider partial sums keep the ones.
TEST(halvesAccumulateInFloat32) {
  forEveryPhasedCase([](ThreadCluster& cluster, Algorithm algorithm, size_t count) {
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.dtype = Dtype::kFloat16;
      operation.count = count;
      operation.input = operation.output = cluster.allocate(rank, count * 2);
      for (size_t i = 0; i < count; i++) {
        as<Float16>(operation.input)[i] = Float16::from(i % cluster.size() == rank ? 2048 : 1);
      }
    };
    const Float16 expected = Float16::from(static_cast<float>(2047 + cluster.size()));
    for (const auto& done : run(cluster, algorithm, Op::kAllreduce, fill)) {
      for (const Float16 value : as<Float16>(done.output)) CHECK(value.bits == expected.bits);
    }
  });
}

TEST(pairwiseMovesLargeAndSmallPieces) {
  onEveryLayout([](ThreadCluster& cluster) {
    // The lengths, in elements, of the pieces between two ranks.
    const auto lengths = [](size_t from, size_t to) {
      std::mt19937 random(from * 100 + to);
      std::vector<size_t> drawn((from + 2 * to + 1) % 4 * 30);
      for (size_t& length : drawn) length = 1 + random() % (random() % 5 == 0 ? 100 : 6);
      return drawn;
    };
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.input = numbered(cluster, rank, 16384);
      operation.output = cluster.allocate(rank, 1 << 18);
      uint64_t landed = 0;
      for (Rank peer = 0; peer < cluster.size(); peer++) {
        auto& sends = operation.sends.emplace_back();
        for (const size_t length : lengths(rank, peer)) {
          sends.push_back(operation.input.part((sends.size() * 37 + peer) * 4, length * 4));
        }
        auto& receives = operation.receives.emplace_back();
        for (const size_t length : lengths(peer, rank)) {
          receives.push_back(operation.output.part(landed, length * 4));
          landed += length * 4 + 4;
        }
      }
    };
    for (const auto& done : run(cluster, Algorithm::kPairwise, Op::kGatherAlltoallV, fill)) {
      for (Rank peer = 0; peer < cluster.size(); peer++) {
        for (size_t piece = 0; piece < done.receives[peer].size(); piece++) {
          const Memory landed = done.receives[peer][piece];
          expectValues(landed, [&](size_t i) { return valueAt(peer, piece * 37 + done.self + i); });
          CHECK(landed.data()[landed.bytes] == std::byte{0});
        }
      }
    }
  });
}

TEST(adasumAveragesParallelAndAddsOrthogonalVectors) {
  onEveryLayout([](ThreadCluster& cluster) {
    const auto fill = [&](Operation& operation, Rank rank) {
      operation.dtype = Dtype::kFloat32;
      operation.reduction = Reduction::kAdasum;
      operation.count = 1400;
      operation.tensors = {cluster.allocate(rank, 700 * 4), cluster.allocate(rank, 700 * 4)};
      for (size_t i = 0; i < 700; i++) {
        as<float>(operation.tensors[0])[i] = static_cast<float>(i);
        as<float>(operation.tensors[1])[i] = i % cluster.size() == rank ? static_cast<float>(i) : 0;
      }
    };
    for (const auto& done : run(cluster, Algorithm::kDirect, Op::kAllreduce, fill)) {
      for (const Memory& tensor : done.tensors) {
        for (size_t i = 0; i < 700; i++) CHECK(as<float>(tensor)[i] == static_cast<float>(i));
      }
    }
  });
}

TEST(scratchDoesNotGrowWithTheMessage) {
  for (const Algorithm algorithm : kPhased) {
    const auto scratchFor = [&](uint64_t bytes, std::vector<uint32_t> servers) {
      Operation operation{Op::kAllreduce, Dtype::kFloat16, Reduction::kSum, {0, 1, 2, 3}};
      operation.input = operation.output = {0, bytes};
      operation.count = bytes / 2;
      return HostJob{{operation}, {0, std::move(servers)}, algorithm}.plan().scratchBytes;
    };
    CHECK(scratchFor(1 << 23, {0, 0, 1, 1}) == scratchFor(uint64_t{1} << 40, {0, 0, 1, 1}));
    if (algorithm == Algorithm::kDirect) CHECK(scratchFor(1 << 23, {0, 0, 0, 0}) == 0);
  }
}

TEST(anAbsentMemberEndsTheWaitAndTheNextJobWorks) {
  ThreadCluster cluster({0, 0});
  const auto fill = [&](Operation& operation, Rank rank) {
    operation.count = 500;
    operation.input = operation.output = numbered(cluster, rank, 500);
  };
  const auto alone = [&] {
    return std::vector{describe(cluster, Algorithm::kRing, Op::kAllreduce, fill)[0]};
  };

  const Deadline brief(20ms);
  CHECK_THROWS(code::kTimeout, cluster.start(alone(), brief)[0].get());

  Deadline cancelled(60s);
  auto running = cluster.start(alone(), cancelled);
  cancelled.cancel();
  CHECK_THROWS(code::kCancelled, running[0].get());

  expectValues(run(cluster, Algorithm::kRing, Op::kAllreduce, fill)[0].output,
               [](size_t i) { return sumAt(2, i); });

  const Deadline patient(60s);
  running = cluster.start(alone(), patient);
  cluster.connection(0, 1).close();
  CHECK_THROWS(code::kRankUnavailable, running[0].get());
}
