#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"
#include "invariant.h"

// What a rank needs from the kernel and Node does not offer.
namespace hcomd::binding {
namespace {

// Unlike a closed pipe, this also ends a process that is stopped or busy.
Napi::Value dieWithParent(const Arguments& arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return arguments.Env().Undefined();
}

Napi::Value tryLock(const Arguments& arguments) {
  const bool locked = flock(static_cast<int>(toUnsigned(arguments[0])), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) throw std::system_error(errno, std::generic_category(), "flock");
  return Napi::Boolean::New(arguments.Env(), locked);
}

class FaultMessage {
 public:
  explicit FaultMessage(std::string text) {
    message = std::move(text);
    struct sigaction action {};
    action.sa_handler = report;
    for (size_t i = 0; i < kSignals.size(); i++) sigaction(kSignals[i], &action, &before_[i]);
  }
  FaultMessage(const FaultMessage&) = delete;
  ~FaultMessage() {
    for (size_t i = 0; i < kSignals.size(); i++) sigaction(kSignals[i], &before_[i], nullptr);
  }

 private:
  static void report(int /*signal*/) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
    _exit(1);
  }

  static constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
  static inline std::string message;
  std::array<struct sigaction, kSignals.size()> before_{};
};

Napi::Value exitOnFault(const Arguments& arguments) {
  const FaultMessage guard(toString(arguments[0]));
  return arguments[1].As<Napi::Function>().Call({});
}

Napi::Value exitBroken(const Arguments& arguments) { endRank(toString(arguments[0])); }

}  // namespace

void exportProcess(Napi::Object exports) {
  define(exports, "dieWithParent", dieWithParent);
  define(exports, "exitBroken", exitBroken);
  define(exports, "tryLock", tryLock);
  define(exports, "exitOnFault", exitOnFault);
}

}  // namespace hcomd::binding
