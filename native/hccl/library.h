#pragma once

#include <string>
#include <vector>

#include "hccl/abi.h"

namespace hcomd::hccl {

// An installed CANN, opened and initialised. It is never closed: its threads outlive any call.
struct Library : cann::Functions {
  struct Symbol {
    std::string name;
    // Empty if no library has the symbol.
    std::string file;
  };

  // ASCEND_HOME_PATH, then the default roots of CANN 9 and 8.
  static std::vector<std::string> searchRoots();
  // Takes the first root with every required symbol. Throws ENGINE_ERROR, giving each path and its fault.
  static Library open(const std::vector<std::string>& roots);

  // Throw ENGINE_ERROR or OUT_OF_MEMORY with the code's name, CANN's own message and a remedy.
  // Call them on the thread that made the call, since that message is kept per thread.
  void check(cann::Result result, const char* call) const;
  void check(cann::AclResult result, const char* call) const;

  std::string version() const;
  // Such as Ascend910B3.
  std::string chip() const;
  // Of the devices that this process sees, by the index that ACL takes. Rank tables and HCCL use these.
  std::vector<uint32_t> physicalIds() const;
  bool hasHcom() const;
  bool hasOneSided() const;
  bool hasSharing() const;

  std::string root;
  std::vector<Symbol> symbols;
};

// Calls a function of `library` and throws if it fails.
#define HCOMD_CALL(library, function, ...) (library).check((library).function(__VA_ARGS__), #function)

}  // namespace hcomd::hccl
