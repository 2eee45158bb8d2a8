#include "tables/key_text.h"

#include <algorithm>

namespace hcomd {

size_t KeyText::lackingBytes(const Counts& keys, size_t longest) const {
  size_t lacking = 0;
  for (const auto& [bytes, count] : keys) {
    const auto places = freePlaces_.find(bytes);
    lacking += bytes * (count - std::min(count, places == freePlaces_.end() ? 0 : places->second.size()));
  }
  // The end of a range is passed over when the next key is longer.
  for (auto range = unused_.begin(); range != unused_.end() && lacking > 0; range++)
    lacking -= std::min(lacking, range->bytes - std::min(range->bytes, longest));
  return lacking;
}

void KeyText::reserve(const Counts& keys) {
  size_t longest = 0;
  for (const auto& [bytes, count] : keys) longest = std::max(longest, bytes);
  const size_t bytes = lackingBytes(keys, longest);
  if (bytes == 0) return;
  // Joining sorts every free place, so it waits until it is worth that, or is the only way.
  constexpr size_t kShare = 16;
  const size_t growth = std::max<size_t>({bytes + longest, heapBytes_ / 64, 4096});
  const bool cramped = heap_.usedBytes() + 2 * growth > heap_.limitBytes();
  if (freedBytes_ > heapBytes_ / kShare || (cramped && freedBytes_ > 0)) joinFreePlaces(longest);
  const size_t lacking = lackingBytes(keys, longest);
  if (lacking == 0) return;
  const auto& block = blocks_.emplace_back(
      heap_.allocate(roundUp(std::max<size_t>({lacking + longest, heapBytes_ / 64, 4096}), 4)));
  heapBytes_ += block->size();
  unused_.push_back({block->address(), block->size()});
}

// Blocks that are left with no key go back to the heap.
void KeyText::joinFreePlaces(size_t longest) {
  std::vector<Unused> places(unused_.begin(), unused_.end());
  for (const auto& [bytes, addresses] : freePlaces_) {
    for (const Address address : addresses) places.push_back({address, bytes});
  }
  std::erase_if(places, [](const Unused& place) { return place.bytes == 0; });
  std::ranges::sort(places, {}, &Unused::address);
  std::ranges::sort(blocks_, {}, &Block::address);
  unused_.clear();
  freePlaces_.clear();
  freedBytes_ = 0;

  // Short ranges stay out of `unused_`, which every reserve walks.
  const size_t shortestRange = std::max<size_t>(2 * longest, heapBytes_ / 4096);
  auto place = places.begin();
  for (auto& block : blocks_) {
    const Address end = block->address() + block->size();
    while (place != places.end() && place->address < end) {
      const auto first = place;
      Unused range = *place++;
      for (; place != places.end() && place->address < end && place->address == range.address + range.bytes;
           place++)
        range.bytes += place->bytes;
      if (range.bytes == block->size()) {
        heapBytes_ -= range.bytes;
        block.reset();
      } else if (range.bytes >= shortestRange) {
        unused_.push_back(range);
      } else {
        for (auto each = first; each != place; each++) freePlaces_[each->bytes].push_back(each->address);
      }
    }
  }
  std::erase(blocks_, nullptr);
}

TextRef KeyText::store(std::string_view key) {
  if (key.empty()) return {0, 0};
  const size_t bytes = placeBytes(key.size());
  Address address = 0;
  if (std::vector<Address>& places = freePlaces_[bytes]; !places.empty()) {
    address = places.back();
    places.pop_back();
  } else {
    for (; !unused_.empty() && unused_.front().bytes < bytes; unused_.pop_front()) {
      if (unused_.front().bytes > 0) freePlaces_[unused_.front().bytes].push_back(unused_.front().address);
    }
    if (unused_.empty()) reserve({{bytes, 1}});
    address = unused_.front().address;
    unused_.front() = {address + bytes, unused_.front().bytes - bytes};
  }
  std::memcpy(heap_.bytes().data() + address, key.data(), key.size());
  return {address, key.size()};
}

void KeyText::erase(TextRef ref) {
  if (ref.length == 0) return;
  freePlaces_[placeBytes(ref.length)].push_back(ref.address);
  freedBytes_ += placeBytes(ref.length);
}

}  // namespace hcomd
