#include "tables/key_text.h"

namespace hcomd {

void KeyText::reserve(size_t bytes, size_t longest) {
  // The end of a block is passed over when the next key is longer.
  size_t usable = 0;
  for (const Unused& range : unused_) usable += range.bytes - std::min(range.bytes, longest);
  if (bytes <= usable) return;
  const auto& block = blocks_.emplace_back(
      heap_.allocate(std::max<size_t>({bytes - usable + longest, heapBytes_ / 64, 4096})));
  heapBytes_ += block->size();
  unused_.push_back({block->address(), block->size()});
}

TextRef KeyText::store(std::string_view key) {
  if (key.empty()) return {0, 0};
  const size_t bytes = placeBytes(key.size());
  Address address = 0;
  if (std::vector<Address>& places = freePlaces_[bytes]; !places.empty()) {
    address = places.back();
    places.pop_back();
  } else {
    while (!unused_.empty() && unused_.front().bytes < bytes) unused_.pop_front();
    if (unused_.empty()) reserve(bytes, bytes);
    address = unused_.front().address;
    unused_.front() = {address + bytes, unused_.front().bytes - bytes};
  }
  std::memcpy(heap_.bytes().data() + address, key.data(), key.size());
  return {address, key.size()};
}

void KeyText::erase(TextRef ref) {
  if (ref.length > 0) freePlaces_[placeBytes(ref.length)].push_back(ref.address);
}

}  // namespace hcomd
