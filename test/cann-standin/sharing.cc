// Device memory that one process exports and others import. It moves into a memfd, which an importer opens
// through /proc and keeps a shared lock on. A key is "PID FD DEVICE NAME".
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <random>

#include "runtime.h"

namespace standin {
namespace {

struct OpenKey {
  void* pointer;
  int file;
  bool imported;
};

struct OpenKeys {
  std::mutex mutex;
  std::map<std::string, OpenKey> byKey;
};

OpenKeys& openKeys() { return immortal<OpenKeys>(); }

}  // namespace

bool isExported(const void* pointer) {
  const std::lock_guard lock(openKeys().mutex);
  return std::ranges::any_of(openKeys().byKey, [&](const auto& entry) {
    return entry.second.pointer == pointer && !entry.second.imported;
  });
}

AclResult aclrtIpcMemGetExportKey(void* pointer, size_t bytes, char* key, size_t keyBytes, uint64_t flags) {
  void* start = nullptr;
  size_t allocated = 0;
  aclrtMemGetAddressRange(pointer, &start, &allocated);
  require(start == pointer && bytes == allocated && !isImported(pointer) && keyBytes == kExportKeyBytes,
          kAclInvalidParameter,
          "an export is one whole allocation of this process, and its key has 65 bytes");
  require(flags == kExportToAnyProcess, kAclNotSupported, "the stand-in keeps no list of importers");
  std::random_device random;
  const std::string name = text(std::hex, random(), random());
  const int file = memfd_create(name.c_str(), MFD_CLOEXEC);
  const Bytes memory = behind(pointer, bytes);
  if (write(file, memory.data(), bytes) != static_cast<ssize_t>(bytes) ||
      mmap(memory.data(), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    throw Refusal(kAclInternal, "the memory cannot be shared");
  }
  std::strcpy(key, text(getpid(), " ", file, " ", requireContext(), " ", name).c_str());
  const std::lock_guard lock(openKeys().mutex);
  openKeys().byKey[key] = {pointer, file, false};
  trace("");
  return 0;
}

AclResult aclrtIpcMemImportByKey(void** pointer, const char* key, uint64_t) {
  requireContext();
  int pid = 0;
  int exported = 0;
  int owner = 0;
  std::string name;
  std::istringstream(key) >> pid >> exported >> owner >> name;
  const std::string path = text("/proc/", pid, "/fd/", exported);
  std::error_code absent;
  // Like CANN's, the message gives the key away.
  if (std::filesystem::read_symlink(path, absent) != text("/memfd:", name, " (deleted)"))
    throw Refusal(kAclInvalidParameter, text("nothing is exported under the name ", key));

  const std::lock_guard lock(openKeys().mutex);
  require(!openKeys().byKey.contains(key), kAclInvalidParameter, "the key is open in this process already");
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  flock(file, LOCK_SH);
  const size_t bytes = lseek(file, 0, SEEK_END);
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  *pointer = adoptImport({static_cast<std::byte*>(mapped), bytes}, owner);
  openKeys().byKey[key] = {*pointer, file, true};
  trace("");
  return 0;
}

AclResult aclrtIpcMemClose(const char* key) {
  requireContext();
  const std::lock_guard lock(openKeys().mutex);
  const auto found = openKeys().byKey.find(key);
  require(found != openKeys().byKey.end(), kAclInvalidParameter, "the key is not open in this process");
  const auto [pointer, file, imported] = found->second;
  if (imported) {
    dropImport(pointer);
  } else {
    require(flock(file, LOCK_EX | LOCK_NB) == 0, kAclInternal,
            "the exporter closes a key before its importers");
  }
  close(file);
  openKeys().byKey.erase(found);
  trace(text("\"imported\":", imported ? "true" : "false"));
  return 0;
}

}  // namespace standin
