#include "calls.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>
#include <utility>

namespace standin {
namespace {

thread_local std::string recentMessage;

// CANN's threads read the environment, and glibc frees its list of variables as it adds one.
void expectNoNewVariables() {
  size_t count = 0;
  while (environ[count] != nullptr) count++;
  static std::atomic<size_t> fewest = count;
  if (expect(count <= fewest, "a variable was added to the environment after aclInit")) fewest = count;
}

// Returns the call's result if the fault replaces it, or -1.
int injectFault(const Call& call) {
  if (call.fault() == "block") trace("\"blocked\":true");
  while (call.fault() == "block") std::this_thread::sleep_for(5ms);
  const std::string action = call.fault();
  if (action == "crash") {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  }
  if (action == "nothing") return 0;
  if (action.empty() || std::isdigit(action[0]) == 0) return -1;
  recentMessage = "an injected fault";
  return std::stoi(action);
}

template <typename Returned, typename... Parameters, typename... Arguments>
Returned guarded(const char* symbol, Returned (*function)(Parameters...), Arguments&&... arguments) {
  if constexpr (std::is_same_v<Returned, Result> || std::is_same_v<Returned, AclResult>) {
    thread_local std::map<const char*, uint64_t> callsBySymbol;
    Call::current().symbol = symbol;
    Call::current().ordinal = ++callsBySymbol[symbol];
    expectNoNewVariables();
    if (const int injected = injectFault(Call::current()); injected >= 0)
      return static_cast<Returned>(injected);
    try {
      return function(std::forward<Arguments>(arguments)...);
    } catch (const Refusal& refusal) {
      recentMessage = refusal.what();
      return static_cast<Returned>(refusal.code);
    }
  } else {
    return function(arguments...);
  }
}

Result guardedEnqueue(const std::string& type, const std::vector<RemoteAccessItem>& items,
                      std::function<void(Result)> done) {
  return guarded("HcomExecEnqueueRemoteAccess", enqueueRemoteAccess, type, items, std::move(done));
}

}  // namespace

Model model() {
  static const Model chosen = [] {
    const std::map<std::string, Model> models = {{"910", Model::k910},
                                                 {"a2", Model::kA2},
                                                 {"a3", Model::kA3},
                                                 {"cann9", Model::kCann9},
                                                 {"310p", Model::k310P}};
    const char* name = std::getenv("CANN_STANDIN");
    const auto found = models.find(name != nullptr && *name != '\0' ? name : "a2");
    if (found != models.end()) return found->second;
    std::fprintf(stderr, "CANN_STANDIN is \"%s\"; give 910, a2, a3, cann9 or 310p\n", name);
    _exit(1);
  }();
  return chosen;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const AllFunctions& functions() {
  static const AllFunctions table = [] {
    AllFunctions wrapped;
#define WRAP(symbol, type) \
  wrapped.symbol = [](auto... arguments) { return guarded(#symbol, symbol, arguments...); };
    HCOMD_REQUIRED_FUNCTIONS(WRAP)
    HCOMD_NEWER_ACL_FUNCTIONS(WRAP)
    HCOMD_NUMBERING_FUNCTIONS(WRAP)
    HCOMD_RUNTIME_FUNCTIONS(WRAP)
    HCOMD_SHARING_FUNCTIONS(WRAP)
    STANDIN_PITFALL_FUNCTIONS(WRAP)
    HCOMD_UNEVEN_FUNCTIONS(WRAP)
    HCOMD_HCOM_FUNCTIONS(WRAP)
    HCOMD_ONE_SIDED_FUNCTIONS(WRAP)
    WRAP(HcomExecInitialize, )
    WRAP(HcomExecFinalize, )
    wrapped.HcomExecEnqueueRemoteAccess = reinterpret_cast<void (*)()>(guardedEnqueue);
    return wrapped;
  }();
  return table;
}

Call& Call::current() {
  thread_local Call call;
  return call;
}

std::string Call::fault() const {
  const char* path = std::getenv("CANN_STANDIN_FAULTS");
  if (path == nullptr) return "";
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string named;
    std::string action;
    std::string onlyOn;
    std::istringstream(line) >> named >> action >> onlyOn;
    const size_t colon = action.find(':');
    const bool due = colon == std::string::npos || ordinal >= std::stoul(action.substr(colon + 1));
    if (named == symbol && due && (onlyOn.empty() || onlyOn == std::to_string(device)))
      return action.substr(0, colon);
  }
  return "";
}

void trace(const std::string& fields) {
  const char* path = std::getenv("CANN_STANDIN_TRACE");
  if (path == nullptr) return;
  const Call& call = Call::current();
  const std::string line = text("{\"call\":\"", call.symbol, "\",\"pid\":", getpid(),
                                ",\"device\":", call.device, fields.empty() ? "" : ",", fields, "}\n");
  // One write, so that the lines of several processes do not mix.
  const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (write(file, line.data(), line.size()) < 0) std::perror("CANN_STANDIN_TRACE");
  close(file);
}

const char* aclGetRecentErrMsg() {
  thread_local std::string given;
  given = std::exchange(recentMessage, "");
  return given.empty() ? nullptr : given.c_str();
}

}  // namespace standin
