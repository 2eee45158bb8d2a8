#pragma once

#include <chrono>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "hccl/hcom_executor_abi.h"
#include "symbols.h"

// What every call has in common: refusals, the trace and injected faults.
namespace standin {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

#define DECLARE(symbol, type) std::type_identity_t<type> symbol;
HCOMD_REQUIRED_FUNCTIONS(DECLARE)
HCOMD_OPTIONAL_FUNCTIONS(DECLARE)
STANDIN_PITFALL_FUNCTIONS(DECLARE)
#undef DECLARE
EnqueueRemoteAccess enqueueRemoteAccess;

inline bool isA3() { return model() == Model::kA3 || model() == Model::kCann9; }
inline bool isNewer() { return model() == Model::kA2 || isA3(); }

// Empty if it is not set.
std::string variable(const char* name);

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream joined;
  (joined << ... << parts);
  return joined.str();
}

// Becomes the call's result, and the text of aclGetRecentErrMsg.
struct Refusal : std::runtime_error {
  template <typename Code>
  Refusal(Code code, const std::string& why) : std::runtime_error(why), code(static_cast<int>(code)) {}
  int code;
};

// Appends {"call": the present call, "device": ..., `fields`} to the trace.
void trace(const std::string& fields);

// For a rule whose breach CANN does not report. Gives `kept`.
inline bool expect(bool kept, const char* rule) {
  if (!kept) trace(text("\"violation\":\"", rule, "\""));
  return kept;
}

// For a rule that the caller must keep.
template <typename Code>
void require(bool kept, Code code, const char* rule) {
  if (!expect(kept, rule)) throw Refusal(code, rule);
}

struct DeviceContext;

// The call that a thread is in, or whose queued work it runs.
struct Call {
  const char* symbol = "";
  DeviceContext* context = nullptr;
  // The context's, by its physical id.
  int device = -1;
  // Which of the thread's calls of the symbol it is, from 1.
  uint64_t ordinal = 0;

  static Call& current();
  // The action that CANN_STANDIN_FAULTS now has for this call, if any.
  std::string fault() const;
};

// For state that threads still use while the process exits.
template <typename State>
State& immortal() {
  static auto* state = new State();
  return *state;
}

}  // namespace standin
