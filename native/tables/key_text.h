#pragma once

#include <atomic>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tables/shard_layout.h"

namespace hcomd {

// The text of one shard's string keys, in the heap. The place of a deleted key goes to the next of its size.
// Once enough has been deleted, neighbouring places are joined, for keys of any size.
class KeyText {
 public:
  // Rounded, so that keys of nearly the same length can take each other's places.
  static size_t placeBytes(size_t length) { return roundUp(length, 4); }

  // How many keys there are of each size of place.
  using Counts = std::unordered_map<size_t, size_t>;

  explicit KeyText(Heap& heap) : heap_(heap) {}

  // After this, those keys can be stored.
  void reserve(const Counts& keys);
  TextRef store(std::string_view key);
  void erase(TextRef ref);
  // Any thread.
  uint64_t heapBytes() const { return heapBytes_; }

 private:
  struct Unused {
    Address address;
    size_t bytes;
  };

  size_t lackingBytes(const Counts& keys, size_t longest) const;
  void joinFreePlaces(size_t longest);

  Heap& heap_;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::atomic<uint64_t> heapBytes_ = 0;
  // Since places were last joined.
  uint64_t freedBytes_ = 0;
  std::deque<Unused> unused_;
  std::unordered_map<size_t, std::vector<Address>> freePlaces_;
};

}  // namespace hcomd
