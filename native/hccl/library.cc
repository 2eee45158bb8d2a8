#include "hccl/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "error.h"
#include "hccl/results.h"

namespace hcomd::hccl {
namespace {

struct LibraryFile {
  const char* name;
  bool required;
};

// CANN 9 moved communicators and one-sided access from libhccl to libhcomm. libhccl comes first, as its
// HcclBarrier looks for libhcomm's with RTLD_NEXT.
constexpr LibraryFile kFiles[] = {{"libascendcl.so", true},
                                  {"libruntime.so", false},
                                  {"libhccl.so", true},
                                  {"libhcomm.so", false},
                                  {"libhcom_graph_adaptor.so", false},
                                  {"libhcom_executor.so", false}};

// Returns what is wrong with the root, or nothing.
std::string resolve(Library& library) {
  std::vector<std::pair<const char*, void*>> opened;
  for (const auto& [name, required] : kFiles) {
    // Global, as they are in a program that is linked against them.
    void* handle = dlopen(text(library.root, "/lib64/", name).c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (handle) opened.emplace_back(name, handle);
    if (!handle && required) return dlerror();
  }

  std::string missing;
  const auto find = [&](const char* symbol, bool required) -> void* {
    for (const auto& [file, handle] : opened) {
      if (void* address = dlsym(handle, symbol)) {
        library.symbols.push_back({symbol, file});
        return address;
      }
    }
    library.symbols.push_back({symbol, ""});
    if (required) missing += text(" ", symbol);
    return nullptr;
  };
#define HCOMD_FIND(symbol, required) \
  library.symbol = reinterpret_cast<decltype(library.symbol)>(find(#symbol, required));
#define HCOMD_REQUIRE(symbol, type) HCOMD_FIND(symbol, true)
#define HCOMD_LOOK_FOR(symbol, type) HCOMD_FIND(symbol, false)
  HCOMD_REQUIRED_FUNCTIONS(HCOMD_REQUIRE)
  HCOMD_OPTIONAL_FUNCTIONS(HCOMD_LOOK_FOR)
  return missing.empty() ? "" : "too old or incomplete, as it lacks" + missing;
}

}  // namespace

std::vector<std::string> Library::searchRoots() {
  std::vector<std::string> roots = {"/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"};
  const char* home = std::getenv("ASCEND_HOME_PATH");
  if (home && *home) roots.insert(roots.begin(), home);
  return roots;
}

Library Library::open(const std::vector<std::string>& roots) {
  std::string tried;
  for (const auto& root : roots) {
    Library library;
    library.root = root;
    const std::string fault = resolve(library);
    if (fault.empty()) {
      const cann::AclResult result = library.aclInit(nullptr);
      if (result != cann::kAclRepeatedInit) library.check(result, "aclInit");
      return library;
    }
    tried += text("\n  ", root, "/lib64: ", fault);
  }
  throw Error(code::kEngineError, text("found no usable CANN\nTried:", tried,
                                       "\nSource CANN's set_env.sh, which sets ASCEND_HOME_PATH and "
                                       "LD_LIBRARY_PATH. CANN 9 also needs its ops package"));
}

void Library::check(cann::Result result, const char* call) const {
  if (result != cann::Result::kSuccess) throw failure(result, call, aclGetRecentErrMsg());
}

void Library::check(cann::AclResult result, const char* call) const {
  if (result != 0) throw failure(result, call, aclGetRecentErrMsg());
}

std::string Library::version() const {
  cann::PackageVersion found{};
  if (!aclsysGetCANNVersion || aclsysGetCANNVersion(cann::Package::kCann, &found) != 0) return "unknown";
  return {found.version, strnlen(found.version, sizeof found.version)};
}

std::string Library::chip() const {
  const char* name = aclrtGetSocName();
  return name != nullptr ? name : "unknown";
}

std::vector<uint32_t> Library::physicalIds() const {
  uint32_t count = 0;
  HCOMD_CALL(*this, aclrtGetDeviceCount, &count);
  std::vector<uint32_t> ids(count);
  for (uint32_t index = 0; index < count; index++) {
    ids[index] = index;
    if (aclrtGetPhyDevIdByUserDevId != nullptr) {
      int32_t id = 0;
      HCOMD_CALL(*this, aclrtGetPhyDevIdByUserDevId, static_cast<int32_t>(index), &id);
      ids[index] = id;
    } else if (rtGetDevicePhyIdByIndex != nullptr) {
      HCOMD_CALL(*this, rtGetDevicePhyIdByIndex, index, &ids[index]);
    }
  }
  return ids;
}

#define HCOMD_PRESENT(symbol, type) &&(symbol) != nullptr

bool Library::hasHcom() const {
  return true HCOMD_HCOM_FUNCTIONS(HCOMD_PRESENT) HCOMD_HCOM_EXECUTOR_FUNCTIONS(HCOMD_PRESENT);
}

bool Library::hasOneSided() const { return true HCOMD_ONE_SIDED_FUNCTIONS(HCOMD_PRESENT); }

bool Library::hasSharing() const { return true HCOMD_SHARING_FUNCTIONS(HCOMD_PRESENT); }

}  // namespace hcomd::hccl
