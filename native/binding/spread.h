#pragma once

#include <algorithm>
#include <atomic>
#include <future>

#include "binding/calls.h"

namespace hcomd::binding {

// Gives `work(item)` for each item, or throws as the first to fail does. Work of medium `costBytes` is shared
// with threads that are started for it. Shorter work would not repay them, and longer must leave cores to
// others.
template <typename Item, typename Work>
auto spreadOver(const std::vector<Item>& items, size_t costBytes, const Work& work) {
  static const size_t mostThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  std::vector<decltype(work(items[0]))> results(items.size());
  std::vector<std::exception_ptr> failures(items.size());
  std::atomic<size_t> next = 0;
  const auto takeItems = [&] {
    for (size_t at = next++; at < items.size(); at = next++) {
      try {
        results[at] = work(items[at]);
      } catch (...) {
        failures[at] = std::current_exception();
        next = items.size();
      }
    }
  };
  const bool shared = costBytes > kShortBytes && costBytes <= kMediumBytes;
  std::vector<std::future<void>> helpers;
  while (shared && helpers.size() + 1 < std::min(mostThreads, items.size()))
    helpers.push_back(std::async(std::launch::async, takeItems));
  takeItems();
  helpers.clear();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return results;
}

}  // namespace hcomd::binding
