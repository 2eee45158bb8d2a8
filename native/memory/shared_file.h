#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace hcomd {

inline constexpr uint64_t kHugePageBytes = 2 << 20;

constexpr uint64_t roundDown(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t roundUp(uint64_t value, uint64_t unit) { return roundDown(value + unit - 1, unit); }

// How the other ranks of a server find a file. Descriptors are used again, so the inode tells that it is the
// one.
struct FileIdentity {
  uint64_t descriptor = 0;
  uint64_t inode = 0;

  bool operator==(const FileIdentity&) const = default;
};

// A mapped memfd. Unlike a file in /dev/shm it has no size cap in containers and goes with its processes.
class SharedFile {
 public:
  // Creates a sparse, writable file.
  SharedFile(const char* name, uint64_t bytes);
  // Maps another process's file by its `path()`, read-only after the first `writableBytes`.
  explicit SharedFile(const std::string& path, uint64_t writableBytes = 0);
  // The same, read-only. Null unless `path` leads to that inode.
  static std::unique_ptr<SharedFile> openIf(const std::string& path, uint64_t inode);
  SharedFile(const SharedFile&) = delete;
  ~SharedFile();

  std::span<std::byte> bytes() const { return bytes_; }
  FileIdentity identity() const { return {static_cast<uint64_t>(descriptor_), inode_}; }
  // How other processes of this user and PID namespace open the file.
  std::string path() const;
  // Returns the pages to the kernel; they read as zeros afterwards.
  void discard(uint64_t offset, uint64_t length) const;
  // Gives pages to the range, which starts at a multiple of kHugePageBytes.
  void commit(uint64_t begin, uint64_t end) const;

  // From now on no holder of the file can change its size or its seals.
  void sealSize() const;
  // Nor any byte, this process included. No thread may be writing.
  void sealContents() const;

 private:
  void map(uint64_t writableBytes);
  void dispose();
  [[noreturn]] void fail(const std::string& action);

  int descriptor_;
  uint64_t inode_ = 0;
  std::span<std::byte> reservation_;
  std::span<std::byte> bytes_;
};

}  // namespace hcomd
