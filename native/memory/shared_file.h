#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace hcomd {

inline constexpr uint64_t kHugePageBytes = 2 << 20;

constexpr uint64_t roundDown(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t roundUp(uint64_t value, uint64_t unit) { return roundDown(value + unit - 1, unit); }

// A mapped memfd. Unlike a file in /dev/shm it has no size cap in containers and goes with its processes.
class SharedFile {
 public:
  // Creates a sparse, writable file.
  SharedFile(const char* name, uint64_t bytes);
  // Maps another process's file by its `path()`, read-only after the first `writableBytes`.
  explicit SharedFile(const std::string& path, uint64_t writableBytes = 0);
  SharedFile(const SharedFile&) = delete;
  ~SharedFile();

  std::span<std::byte> bytes() const { return bytes_; }
  // How other processes of this user and PID namespace open the file.
  std::string path() const;
  // Returns the pages to the kernel; they read as zeros afterwards.
  void discard(uint64_t offset, uint64_t length) const;

 private:
  void map(uint64_t bytes, uint64_t writableBytes);
  void dispose();
  [[noreturn]] void fail(const std::string& action);

  int descriptor_;
  std::span<std::byte> reservation_;
  std::span<std::byte> bytes_;
};

}  // namespace hcomd
