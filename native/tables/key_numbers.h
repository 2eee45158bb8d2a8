#pragma once

#include <optional>

#include "tables/batch.h"

namespace hcomd {

// Numbers distinct keys from 0, in the order in which they first come. It keeps views of their bytes.
class KeyNumbers {
 public:
  explicit KeyNumbers(size_t mostKeys) : slots_(std::bit_ceil(2 * mostKeys + 1)) { keys_.reserve(mostKeys); }

  size_t count() const { return keys_.size(); }
  std::string_view bytesOf(uint32_t number) const { return keys_[number].bytes; }
  uint64_t wordOf(uint32_t number) const { return keys_[number].word; }

  uint32_t add(const Keys& keys, size_t i, uint64_t word) {
    uint32_t& numberPlusOne = slots_[slotOf(keys, i, word)];
    if (numberPlusOne == 0) {
      keys_.push_back({word, keys.bytesAt(i)});
      numberPlusOne = keys_.size();
    }
    return numberPlusOne - 1;
  }

  std::optional<uint32_t> find(const Keys& keys, size_t i, uint64_t word) const {
    const uint32_t numberPlusOne = slots_[slotOf(keys, i, word)];
    return numberPlusOne == 0 ? std::nullopt : std::optional(numberPlusOne - 1);
  }

 private:
  struct Key {
    uint64_t word;
    std::string_view bytes;
  };

  size_t slotOf(const Keys& keys, size_t i, uint64_t word) const {
    for (size_t slot = mix(word);; slot++) {
      slot &= slots_.size() - 1;
      if (slots_[slot] == 0) return slot;
      const Key& key = keys_[slots_[slot] - 1];
      if (key.word == word && (!keys.areStrings() || key.bytes == keys.bytesAt(i))) return slot;
    }
  }

  std::vector<uint32_t> slots_;
  std::vector<Key> keys_;
};

}  // namespace hcomd
