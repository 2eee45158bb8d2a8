#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hcomd {

// What this process can still take before the kernel kills for it: the least that the machine, its cgroup
// or any group above that has left. Page cache counts as free, as the kernel gives it up first. Thread-safe.
class FreeMemory {
 public:
  // Finds the groups once; their limits are read at each call. `root` is put before every path, for tests.
  explicit FreeMemory(std::string root = "");

  uint64_t bytes() const;

 private:
  struct Group {
    std::string folder;
    std::string ownFolder;  // of this process's group, which is this one or below it
    bool version2;
  };

  const std::string root_;
  std::vector<Group> groups_;
};

}  // namespace hcomd
