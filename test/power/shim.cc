// For LD_PRELOAD: traces each call that changes or syncs something under POWER_ROOT, and injects faults.
// One lock spans a call and its record, so the trace has the calls in their true order, and a call that it
// lacks never returned. Nothing is really synced: image.js works out from the trace what a disk would hold.
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdarg>
#include <mutex>
#include <optional>

#include "plan.h"

namespace power {
namespace {

using std::string;
using Lock = std::unique_lock<std::mutex>;

// Long enough for other threads to write while a sync is under way.
constexpr useconds_t kSyncMicroseconds = 300;

struct Target {
  string path;  // from the root, which is "."
  struct stat status {};
};

struct State {
  std::mutex mutex;
  Plan plan;
  long syncs = 0;
  // Writing the rest of a short write fails twice, as libuv hides the first error behind the short count.
  struct {
    ino_t inode;
    size_t bytes;
    int error, failuresLeft;
  } rest{};
  int trace = syscall(SYS_openat, AT_FDCWD, getenv("POWER_TRACE"), O_WRONLY | O_APPEND | O_CLOEXEC);
};

// Never destroyed, as threads still write while the process exits.
State& state() {
  static State* const made = new State;
  return *made;
}

std::optional<string> fromRoot(const string& absolute) {
  const string root = getenv("POWER_ROOT");
  if (absolute == root) return ".";
  if (!absolute.starts_with(root + "/")) return {};
  return absolute.substr(root.size() + 1);
}

// Descriptors are looked up at each call, as libuv closes them without libc.
std::optional<Target> targetOf(int fd) {
  Target target;
  if (fstat(fd, &target.status) != 0) return {};
  if (!S_ISREG(target.status.st_mode) && !S_ISDIR(target.status.st_mode)) return {};
  char name[PATH_MAX];
  const ssize_t length = readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), name, sizeof name);
  const auto path = length > 0 ? fromRoot(string(name, length)) : std::nullopt;
  if (!path) return {};
  target.path = *path;
  return target;
}

// The inode is 0 if nothing has that name yet.
std::optional<Target> targetOf(string name) {
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();
  const size_t leafAt = name.rfind('/') + 1;
  char folder[PATH_MAX];
  if (!realpath(leafAt ? name.substr(0, leafAt).c_str() : ".", folder)) return {};
  const auto path = fromRoot(folder + ("/" + name.substr(leafAt)));
  if (!path) return {};
  Target target{*path};
  lstat(name.c_str(), &target.status);
  return target;
}

void record(const string& kind, const Target& target, long number = 0, const string& data = "") {
  const string text = kind + "\t" + std::to_string(target.status.st_ino) + "\t" + std::to_string(number) +
                      "\t" + std::to_string(data.size()) + "\t" + target.path + "\n" + data;
  if (syscall(SYS_write, state().trace, text.data(), text.size()) != long(text.size())) abort();
}

void readPlan() {
  char text[8192];
  const int fd = syscall(SYS_openat, AT_FDCWD, getenv("POWER_PLAN"), O_RDONLY | O_CLOEXEC);
  const ssize_t length = read(fd, text, sizeof text);
  if (length < 0) abort();
  close(fd);
  state().plan.update(string(text, length));
}

// Does not return from a stop or a hang.
Fault begin(Lock& lock, const string& kind, const Target& target) {
  readPlan();
  const Fault fault = state().plan.faultFor(kind + " " + target.path);
  record("call", target, long(fault.action), kind);
  if (fault.action == Action::kStop) kill(getpid(), SIGKILL);
  if (fault.action == Action::kHang) lock.unlock();
  while (fault.action == Action::kStop || fault.action == Action::kHang) pause();
  return fault;
}

int errorOf(Fault fault) {
  if (fault.action == Action::kEio) return EIO;
  return fault.action == Action::kEnospc ? ENOSPC : 0;
}

int fail(int error) {
  errno = error;
  return -1;
}

// `position` is -1 for the descriptor's own.
ssize_t writeTo(int fd, const iovec* parts, int count, off_t position) {
  auto target = targetOf(fd);
  if (!target)
    return position < 0 ? syscall(SYS_writev, fd, parts, count)
                        : syscall(SYS_pwritev, fd, parts, count, position, 0);
  string data;
  for (int i = 0; i < count; i++) data.append(static_cast<const char*>(parts[i].iov_base), parts[i].iov_len);

  Lock lock(state().mutex);
  const Fault fault = begin(lock, "write", *target);
  auto& rest = state().rest;
  if (rest.inode == target->status.st_ino) {
    if (rest.bytes == data.size() && rest.failuresLeft-- > 0) return fail(rest.error);
    rest = {};
  }
  if (const int error = errorOf(fault)) {
    if (!fault.afterShortWrite || data.size() < 2) return fail(error);
    rest = {target->status.st_ino, data.size() - data.size() / 2, error, 2};
    data.resize(data.size() / 2);
  }
  const int flags = fcntl(fd, F_GETFL);
  fstat(fd, &target->status);
  off_t offset = position < 0 ? lseek(fd, 0, SEEK_CUR) : position;
  if (flags & O_APPEND) offset = target->status.st_size;
  const ssize_t written = position < 0 ? syscall(SYS_write, fd, data.data(), data.size())
                                       : syscall(SYS_pwrite64, fd, data.data(), data.size(), position);
  if (written > 0)
    record(flags & O_DSYNC ? "writeThrough" : "write", *target, offset, data.substr(0, written));
  return written;
}

ssize_t writeTo(int fd, const void* bytes, size_t length, off_t position) {
  const iovec part{const_cast<void*>(bytes), length};
  return writeTo(fd, &part, 1, position);
}

int syncOf(int fd, long systemCall) {
  const auto target = targetOf(fd);
  if (!target) return syscall(systemCall, fd);
  Lock lock(state().mutex);
  const Fault fault = begin(lock, S_ISDIR(target->status.st_mode) ? "syncdir" : "sync", *target);
  if (const int error = errorOf(fault)) {
    record("syncFailed", *target);
    return fail(error);
  }
  if (fault.action == Action::kSkip) return 0;
  const long id = ++state().syncs;
  record("syncBegan", *target, id);
  lock.unlock();
  usleep(kSyncMicroseconds);
  lock.lock();
  record("syncEnded", *target, id);
  return 0;
}

// For a call that makes `name`, or else needs it to be there. One that is bound to fail is not counted.
template <typename Call>
int change(const string& kind, const char* name, bool makes, Call call, const string& data = "") {
  if (!targetOf(name)) return call();
  Lock lock(state().mutex);
  auto target = targetOf(name);
  if (!target || makes != (target->status.st_ino == 0)) return call();
  if (const int error = errorOf(begin(lock, kind, *target))) return fail(error);
  const int result = call();
  if (result < 0) return result;
  if (makes) lstat(name, &target->status);
  record(kind, *target, 0, data);
  return result;
}

int openFile(const char* name, int flags, mode_t mode) {
  const auto call = [&] { return int(syscall(SYS_openat, AT_FDCWD, name, flags, mode)); };
  if (!(flags & (O_CREAT | O_TRUNC))) return call();
  if (access(name, F_OK) != 0) return flags & O_CREAT ? change("create", name, true, call) : call();
  return flags & O_TRUNC ? change("truncate", name, false, call) : call();
}

}  // namespace
}  // namespace power

using namespace power;

extern "C" {

int open(const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return openFile(name, flags, mode);
}

ssize_t write(int fd, const void* bytes, size_t length) { return writeTo(fd, bytes, length, -1); }
ssize_t pwrite(int fd, const void* bytes, size_t length, off_t at) { return writeTo(fd, bytes, length, at); }
ssize_t writev(int fd, const iovec* parts, int count) { return writeTo(fd, parts, count, -1); }
ssize_t pwritev(int fd, const iovec* parts, int count, off_t at) { return writeTo(fd, parts, count, at); }
int fsync(int fd) { return syncOf(fd, SYS_fsync); }
int fdatasync(int fd) { return syncOf(fd, SYS_fdatasync); }

int ftruncate(int fd, off_t size) noexcept {
  const auto target = targetOf(fd);
  if (!target) return syscall(SYS_ftruncate, fd, size);
  Lock lock(state().mutex);
  if (const int error = errorOf(begin(lock, "truncate", *target))) return fail(error);
  if (syscall(SYS_ftruncate, fd, size) != 0) return -1;
  record("truncate", *target, size);
  return 0;
}

int mkdir(const char* name, mode_t mode) noexcept {
  return change("mkdir", name, true, [&] { return mkdirat(AT_FDCWD, name, mode); });
}

int rmdir(const char* name) noexcept {
  return change("rmdir", name, false, [&] { return unlinkat(AT_FDCWD, name, AT_REMOVEDIR); });
}

int unlink(const char* name) noexcept {
  return change("unlink", name, false, [&] { return unlinkat(AT_FDCWD, name, 0); });
}

int rename(const char* from, const char* to) noexcept {
  const auto call = [&] { return renameat(AT_FDCWD, from, AT_FDCWD, to); };
  const auto destination = targetOf(to);
  return destination ? change("rename", from, false, call, destination->path) : call();
}

int statfs64(const char* name, struct statfs64* facts) noexcept {
  if (syscall(SYS_statfs, name, facts) != 0) return -1;
  if (!targetOf(name)) return 0;
  Lock lock(state().mutex);
  readPlan();
  if (state().plan.looksFull()) facts->f_bavail = facts->f_bfree = 0;
  return 0;
}

// Stores to a mapping cannot be traced, so the trace says which files have one.
void* mmap(void* address, size_t length, int protection, int flags, int fd, off_t offset) noexcept {
  if (const auto target = (flags & MAP_SHARED) && (protection & PROT_WRITE) ? targetOf(fd) : std::nullopt) {
    Lock lock(state().mutex);
    record("mapped", *target);
  }
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, length, protection, flags, fd, offset));
}

int open64(const char*, int, ...) __attribute__((alias("open")));
ssize_t pwrite64(int, const void*, size_t, off_t) __attribute__((alias("pwrite")));
ssize_t pwritev64(int, const iovec*, int, off_t) __attribute__((alias("pwritev")));
int ftruncate64(int, off_t) noexcept __attribute__((alias("ftruncate")));
void* mmap64(void*, size_t, int, int, int, off_t) noexcept __attribute__((alias("mmap")));
}
