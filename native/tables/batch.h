#pragma once

#include <span>
#include <vector>

#include "kernels/unaligned.h"
#include "tables/table_shape.h"

namespace hcomd {

// A view of keys as they travel between ranks and lie in the journal. Integer keys are uint64s. String keys
// are one uint32 each, where its text ends, followed by all the text.
class Keys {
 public:
  static constexpr size_t kMaxStringBytes = 0xffff;

  // Checks every length and offset, and that index keys are in range.
  Keys(const TableShape& shape, size_t count, std::span<const std::byte> bytes);

  size_t count() const { return count_; }
  size_t byteLength() const { return bytes_.size(); }
  bool areStrings() const { return areStrings_; }

  // A string key's text, or an integer key's eight bytes.
  std::string_view bytesAt(size_t i) const {
    const char* chars = reinterpret_cast<const char*>(bytes_.data());
    if (!areStrings_) return {chars + i * sizeof(uint64_t), sizeof(uint64_t)};
    const size_t begin = i == 0 ? 0 : endAt(i - 1);
    return {chars + count_ * sizeof(uint32_t) + begin, endAt(i) - begin};
  }

  uint64_t wordAt(size_t i) const {
    return areStrings_ ? hashString(bytesAt(i)) : loadAt<uint64_t>(bytes_.data(), i);
  }

 private:
  size_t endAt(size_t i) const { return loadAt<uint32_t>(bytes_.data(), i); }

  size_t count_;
  std::span<const std::byte> bytes_;
  bool areStrings_;
};

// Keys in that layout with their rows, in memory of its own.
struct Batch {
  size_t count = 0;
  std::vector<std::byte> keys;
  std::vector<std::byte> rows;
};

class BatchBuilder {
 public:
  BatchBuilder(bool stringKeys, size_t expectedRowBytes);

  void add(std::string_view key, std::span<const std::byte> row);
  size_t count() const { return batch_.count; }
  size_t byteLength() const { return batch_.keys.size() + text_.size() + batch_.rows.size(); }
  Batch finish();

 private:
  bool stringKeys_;
  Batch batch_;
  std::vector<std::byte> text_;
};

// Writes keys in that layout into memory that has room for them.
class KeyWriter {
 public:
  KeyWriter(bool stringKeys, size_t count, std::byte* bytes)
      : stringKeys_(stringKeys), bytes_(bytes), textAt_(stringKeys ? count * sizeof(uint32_t) : 0) {}

  void add(std::string_view key) {
    if (!key.empty()) std::memcpy(bytes_ + textAt_ + textBytes_, key.data(), key.size());
    textBytes_ += key.size();
    if (stringKeys_) storeAt<uint32_t>(bytes_, count_++, textBytes_);
  }

  size_t byteLength() const { return textAt_ + textBytes_; }

 private:
  bool stringKeys_;
  std::byte* bytes_;
  size_t textAt_;
  size_t textBytes_ = 0;
  size_t count_ = 0;
};

// Where a batch lies in memory that its caller gave: its rows from `at` on, and then its keys.
struct BatchPlace {
  size_t at = 0;
  size_t count = 0;
  size_t rowsBytes = 0;
  size_t keyBytes = 0;
};

// One batch per shard, keeping the order. `rows` has one row per key, in columns of these many bytes a row.
std::vector<Batch> splitByShard(const TableShape& shape, const Keys& keys,
                                std::span<const std::byte> rows = {},
                                std::span<const size_t> columnBytes = {});

}  // namespace hcomd
