#include "memory/free_memory.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "check.h"

namespace hcomd::test {
namespace {

// The files of /proc and /sys, in a folder. The machine has 1,024,000 bytes available.
struct Machine {
  Machine(const std::string& groups, const std::string& mounts) {
    put("proc/meminfo", "MemTotal:  9000 kB\nMemFree:  10 kB\nMemAvailable:  1000 kB\n");
    put("proc/self/cgroup", groups);
    put("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda rw\n" + mounts);
  }
  ~Machine() { std::filesystem::remove_all(root); }

  void put(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << content;
  }
  uint64_t freeBytes() const { return FreeMemory(root).bytes(); }

  const std::filesystem::path root = std::filesystem::temp_directory_path() / text("hcomd-free-", getpid());
};

TEST(version2TakesTheTightestGroupAndCountsCacheAsFree) {
  const Machine machine("0::/pod/app\n", "2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  machine.put("cg/pod/app/memory.max", "max\n");
  CHECK(machine.freeBytes() == 1'024'000);
  machine.put("cg/pod/memory.max", "5000\n");
  machine.put("cg/pod/memory.current", "4900\n");
  machine.put("cg/pod/memory.stat",
              "anon 900\nfile 4000\nshmem 1000\ninactive_file 2000\nactive_file 1000\n");
  CHECK(machine.freeBytes() == 3100, machine.freeBytes());
  machine.put("cg/pod/app/memory.max", "1000\n");
  machine.put("cg/pod/app/memory.current", "1200\n");
  CHECK(machine.freeBytes() == 0, machine.freeBytes());
}

TEST(cacheThatAParentDoesNotShowYetCountsAsFree) {
  const Machine machine("0::/pod/app\n", "2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  machine.put("cg/pod/memory.max", "5000\n");
  machine.put("cg/pod/memory.current", "4900\n");
  machine.put("cg/pod/memory.stat", "inactive_file 100\n");
  machine.put("cg/pod/app/memory.stat", "inactive_file 3000\n");
  CHECK(machine.freeBytes() == 3100, machine.freeBytes());
}

TEST(version1FindsAContainersGroupAtItsMountPoint) {
  const Machine machine("5:cpu:/other\n4:cpuset,memory:/docker/a b\n0::/\n",
                        "2 1 0:2 /docker/a\\040b /cg/memory ro - cgroup cgroup rw,cpuset,memory\n");
  machine.put("cg/memory/memory.usage_in_bytes", "4000\n");
  machine.put("cg/memory/memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
  CHECK(machine.freeBytes() == 1'024'000);
  machine.put(
      "cg/memory/memory.stat",
      "inactive_file 1\nhierarchical_memory_limit 5000\ntotal_inactive_file 700\ntotal_active_file 300\n");
  CHECK(machine.freeBytes() == 2000, machine.freeBytes());
}

}  // namespace
}  // namespace hcomd::test
