#include "memory/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "error.h"

namespace hcomd {

SharedFile::SharedFile(const char* name, uint64_t bytes) : descriptor_(memfd_create(name, MFD_CLOEXEC)) {
  if (descriptor_ < 0 || ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail("create shared memory");
  map(bytes, bytes);
}

SharedFile::SharedFile(const std::string& path, uint64_t writableBytes)
    : descriptor_(open(path.c_str(), (writableBytes > 0 ? O_RDWR : O_RDONLY) | O_CLOEXEC)) {
  struct stat status {};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) fail("open " + path);
  map(status.st_size, writableBytes);
}

SharedFile::~SharedFile() { dispose(); }

void SharedFile::map(uint64_t bytes, uint64_t writableBytes) {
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
}

void SharedFile::dispose() {
  if (!reservation_.empty()) munmap(reservation_.data(), reservation_.size());
  if (descriptor_ >= 0) close(descriptor_);
}

void SharedFile::fail(const std::string& action) {
  const std::string reason = std::strerror(errno);
  dispose();
  throw Error(code::kInternal, text("cannot ", action, ": ", reason));
}

std::string SharedFile::path() const { return text("/proc/", getpid(), "/fd/", descriptor_); }

void SharedFile::discard(uint64_t offset, uint64_t length) const {
  if (length == 0) return;
  const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  if (fallocate(descriptor_, mode, static_cast<off_t>(offset), static_cast<off_t>(length)) != 0) {
    std::memset(bytes_.data() + offset, 0, length);
  }
}

}  // namespace hcomd
