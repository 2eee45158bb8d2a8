#include "memory/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "error.h"

namespace hcomd {
namespace {

// Linux 5.14 and 6.1; older C libraries lack the names, and older kernels refuse them harmlessly.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;
constexpr int kSizeSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

Error failure(const std::string& action) {
  if (errno == EMFILE || errno == ENFILE)
    return {code::kBusy, "this rank has reached its limit of open files; retry, or raise it (ulimit -n)"};
  return {code::kInternal, text("cannot ", action, ": ", std::strerror(errno))};
}

}  // namespace

SharedFile::SharedFile(const char* name, uint64_t bytes)
    : descriptor_(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (descriptor_ < 0 || ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail("create shared memory");
  map(bytes);
}

SharedFile::SharedFile(const std::string& path, uint64_t writableBytes)
    : descriptor_(open(path.c_str(), (writableBytes > 0 ? O_RDWR : O_RDONLY) | O_CLOEXEC)) {
  if (descriptor_ < 0) fail("open " + path);
  map(writableBytes);
}

std::unique_ptr<SharedFile> SharedFile::openIf(const std::string& path, uint64_t inode) {
  // O_PATH holds the file without opening it, which could block if the descriptor is now a pipe's.
  const int held = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (held < 0 && (errno == EMFILE || errno == ENFILE)) throw failure("open " + path);
  if (held < 0) return nullptr;
  const std::unique_ptr<const int, void (*)(const int*)> closer(&held, [](const int* file) { close(*file); });
  struct stat status {};
  if (fstat(held, &status) != 0 || status.st_ino != inode || !S_ISREG(status.st_mode)) return nullptr;
  return std::make_unique<SharedFile>(text("/proc/self/fd/", held));
}

SharedFile::~SharedFile() { dispose(); }

void SharedFile::map(uint64_t writableBytes) {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("measure shared memory");
  const uint64_t bytes = status.st_size;
  inode_ = status.st_ino;
  // A huge page is mapped whole only where address and file offset are both aligned to it.
  const uint64_t reservedBytes = bytes + kHugePageBytes;
  void* reserved =
      mmap(nullptr, reservedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) fail(text("reserve ", bytes, " bytes of address space"));
  reservation_ = {static_cast<std::byte*>(reserved), reservedBytes};
  bytes_ = reservation_.subspan(-reinterpret_cast<uintptr_t>(reserved) % kHugePageBytes, bytes);
  if (mmap(bytes_.data(), bytes, PROT_READ, MAP_SHARED | MAP_FIXED, descriptor_, 0) == MAP_FAILED ||
      (writableBytes > 0 && mprotect(bytes_.data(), writableBytes, PROT_READ | PROT_WRITE) != 0)) {
    fail("map shared memory");
  }
  // A core dump would otherwise walk, and so commit, the whole sparse file.
  madvise(bytes_.data(), bytes, MADV_DONTDUMP);
  // A child's copy of a writable map would stand in the way of `sealContents`.
  madvise(bytes_.data(), bytes, MADV_DONTFORK);
}

void SharedFile::dispose() {
  if (!reservation_.empty()) munmap(reservation_.data(), reservation_.size());
  if (descriptor_ >= 0) close(descriptor_);
}

void SharedFile::fail(const std::string& action) {
  const Error error = failure(action);
  dispose();
  throw Error(error);
}

std::string SharedFile::path() const { return text("/proc/", getpid(), "/fd/", descriptor_); }

void SharedFile::discard(uint64_t offset, uint64_t length) const {
  if (length == 0) return;
  const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  if (fallocate(descriptor_, mode, static_cast<off_t>(offset), static_cast<off_t>(length)) != 0) {
    std::memset(bytes_.data() + offset, 0, length);
  }
}

// Asks for huge pages, which shared memory gets in no other way on most distributions. Without them a
// random row costs a TLB miss, and a peer's first read of each 4 KiB a page fault.
void SharedFile::commit(uint64_t begin, uint64_t end) const {
  for (uint64_t page = begin; page < end; page += kHugePageBytes) {
    std::byte* start = bytes_.data() + page;
    const uint64_t length = std::min(kHugePageBytes, bytes_.size() - page);
    madvise(start, 1, kPopulateWrite);  // The kernel collapses only a range that has a page.
    if (length < kHugePageBytes || madvise(start, length, kCollapse) != 0)
      madvise(start, length, kPopulateWrite);
  }
}

void SharedFile::sealSize() const {
  if (fcntl(descriptor_, F_ADD_SEALS, kSizeSeals) != 0) throw failure("seal shared memory");
}

// The seal is refused while any shared map could become writable, so a private one takes its place.
void SharedFile::sealContents() const {
  if (mmap(bytes_.data(), bytes_.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor_, 0) == MAP_FAILED ||
      fcntl(descriptor_, F_ADD_SEALS, kSizeSeals | F_SEAL_WRITE) != 0) {
    throw failure("seal shared memory");
  }
  madvise(bytes_.data(), bytes_.size(), MADV_DONTDUMP);
}

}  // namespace hcomd
