// Built once for each of CANN's libraries. Each symbol is an indirect function, so that dlsym finds it only
// if the model in CANN_STANDIN has it in this library.
#include <type_traits>

#include "symbols.h"

using namespace standin;

#define EXPORT_IF(condition, symbol, type)                                                      \
  extern "C" {                                                                                  \
  static Pointer<type> find##symbol() { return (condition) ? functions().symbol : nullptr; }    \
  [[gnu::visibility("default"), gnu::ifunc("find" #symbol)]] std::type_identity_t<type> symbol; \
  }
#define ALWAYS(symbol, type) EXPORT_IF(true, symbol, type)
#define IN_CANN_8(symbol, type) EXPORT_IF(model() != Model::kCann9, symbol, type)
#define IN_CANN_9(symbol, type) EXPORT_IF(model() == Model::kCann9, symbol, type)
#define ON_A2_OR_A3(symbol, type) EXPORT_IF(model() == Model::kA2 || model() == Model::kA3, symbol, type)
#define WITH_HCOM(symbol, type) EXPORT_IF(model() != Model::kCann9 && model() != Model::k310P, symbol, type)

#if defined(LIBRARY_ascendcl)
HCOMD_ACL_FUNCTIONS(ALWAYS)
HCOMD_NEWER_ACL_FUNCTIONS(ALWAYS)
STANDIN_PITFALL_FUNCTIONS(ALWAYS)
HCOMD_NUMBERING_FUNCTIONS(IN_CANN_9)
HCOMD_SHARING_FUNCTIONS(IN_CANN_9)
#elif defined(LIBRARY_runtime)
HCOMD_RUNTIME_FUNCTIONS(ALWAYS)
#elif defined(LIBRARY_hccl)
HCOMD_COLLECTIVE_FUNCTIONS(ALWAYS)
HCOMD_UNEVEN_FUNCTIONS(ALWAYS)
HCOMD_COMMUNICATOR_FUNCTIONS(IN_CANN_8)
HCOMD_HCOM_FUNCTIONS(WITH_HCOM)
HCOMD_ONE_SIDED_FUNCTIONS(ON_A2_OR_A3)
#elif defined(LIBRARY_hcomm)
HCOMD_COMMUNICATOR_FUNCTIONS(IN_CANN_9)
HCOMD_ONE_SIDED_FUNCTIONS(IN_CANN_9)
#else
HCOMD_HCOM_EXECUTOR_FUNCTIONS(WITH_HCOM)
#endif
