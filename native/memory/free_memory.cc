#include "memory/free_memory.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <sstream>

namespace hcomd {
namespace {

constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();
// Version 1 writes "no limit" as a number just under 2^63.
constexpr uint64_t kLargestLimit = 1ULL << 62;

// Empty for a missing file, and for "max".
std::optional<uint64_t> numberIn(const std::string& path) {
  uint64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

using Fields = std::map<std::string, uint64_t>;

// Lines that begin with a name and a number.
Fields fieldsIn(const std::string& path) {
  Fields fields;
  std::ifstream file(path);
  std::string name;
  for (uint64_t value = 0; file >> name >> value; file.ignore(64, '\n')) fields[name] = value;
  return fields;
}

bool listsMemory(const std::string& commaList) {
  return ("," + commaList + ",").find(",memory,") != std::string::npos;
}

// mountinfo writes a space or a backslash in a path as three octal digits.
std::string unescaped(std::string path) {
  for (size_t at = 0; (at = path.find('\\', at)) != std::string::npos && at + 4 <= path.size(); at++)
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
  return path == "/" ? "" : path;
}

// From lines of "id:controllers:path". Version 2 lists no controllers.
std::optional<std::string> ownGroup(const std::string& root, bool version2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (version2 ? controllers.empty() : listsMemory(controllers)) return path == "/" ? "" : path;
  }
  return std::nullopt;
}

uint64_t leftOf(uint64_t limit, uint64_t used, uint64_t reclaimable) {
  return limit - std::min(limit, used - std::min(used, reclaimable));
}

// The groups' memory.stat, each read once: the kernel sums it up at every read.
class Statistics {
 public:
  Fields& of(const std::string& folder) {
    const auto [entry, isNew] = byFolder_.try_emplace(folder);
    if (isNew) entry->second = fieldsIn(folder + "/memory.stat");
    return entry->second;
  }

 private:
  std::map<std::string, Fields> byFolder_;
};

// Shared memory, which holds the tables, is on neither list of file pages.
uint64_t reclaimableIn(Fields& stat, bool version2) {
  return version2 ? stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"]
                  : stat["total_active_file"] + stat["total_inactive_file"];
}

// It also covers the groups above a container's, which it cannot see.
std::optional<uint64_t> version1LimitIn(const Fields& stat) {
  const auto limit = stat.find("hierarchical_memory_limit");
  return limit == stat.end() || limit->second > kLargestLimit ? std::nullopt : std::optional(limit->second);
}

}  // namespace

FreeMemory::FreeMemory(std::string root) : root_(std::move(root)) {
  std::ifstream mounts(root_ + "/proc/self/mountinfo");
  // "id parent device mountedGroup mountPoint options... - type source superOptions"
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream stream(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (words.size() < 10) continue;
    const std::string& type = words[words.size() - 3];
    const bool version2 = type == "cgroup2";
    if (!version2 && !(type == "cgroup" && listsMemory(words.back()))) continue;
    const std::string mounted = unescaped(words[3]);
    const auto own = ownGroup(root_, version2);
    if (!own || !(*own + "/").starts_with(mounted + "/")) continue;
    const std::string top = root_ + unescaped(words[4]);
    const std::string ownBelow = own->substr(mounted.size());
    for (std::string below = ownBelow;; below.resize(below.rfind('/'))) {
      groups_.push_back({top + below, top + ownBelow, version2});
      if (below.empty()) break;
    }
  }
}

uint64_t FreeMemory::bytes() const {
  const auto machine = fieldsIn(root_ + "/proc/meminfo");
  const auto availableKiB = machine.find("MemAvailable:");
  uint64_t least = availableKiB == machine.end() ? kUnlimited : availableKiB->second << 10;
  Statistics stats;
  for (const auto& [folder, ownFolder, version2] : groups_) {
    const auto limit = version2 ? numberIn(folder + "/memory.max") : version1LimitIn(stats.of(folder));
    if (!limit) continue;
    const auto used = numberIn(folder + (version2 ? "/memory.current" : "/memory.usage_in_bytes"));
    // A parent's statistics can lag behind its usage and its child's, and new cache would count as taken.
    const uint64_t reclaimable =
        std::max(reclaimableIn(stats.of(ownFolder), version2), reclaimableIn(stats.of(folder), version2));
    least = std::min(least, leftOf(*limit, used.value_or(0), reclaimable));
  }
  return least;
}

}  // namespace hcomd
