#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/key.hpp"
#include "runtime/fork.hpp"

namespace frit::runtime {

/// A map from structure to something built from it, which forgets what has gone unused longest once
/// the entries' keys pass `capacity` words. A key's length is a fair measure of its entry's size.
template <typename T>
class Cache {
 public:
  explicit Cache(std::size_t capacity) : capacity_(capacity) {}

  /// The entry for the key, or null.
  std::shared_ptr<T> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    by_age_.splice(by_age_.end(), by_age_, found->second.age);
    return found->second.value;
  }

  /// The entry for the key, from `build()` if there is none. Building holds up no other thread.
  template <typename Build>
  std::shared_ptr<T> get(const Key& key, const Build& build) {
    if (std::shared_ptr<T> found = find(key)) return found;
    return insert(key, build());
  }

  /// It takes effect at the next new entry.
  void set_capacity(std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    capacity_ = capacity;
  }

 private:
  struct Entry {
    std::shared_ptr<T> value;
    std::list<const Key*>::iterator age;
  };

  std::shared_ptr<T> insert(const Key& key, std::shared_ptr<T> value) {
    std::list<const Key*> age(1);  // Allocated first, so that a failure leaves no half entry.
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = entries_.try_emplace(key, Entry{std::move(value), age.begin()});
    if (!is_new) return entry->second.value;
    age.front() = &entry->first;
    by_age_.splice(by_age_.end(), age);
    words_ += key.size();
    while (words_ > capacity_ && by_age_.size() > 1) {
      words_ -= by_age_.front()->size();
      entries_.erase(entries_.find(*by_age_.front()));
      by_age_.pop_front();
    }
    return entry->second.value;
  }

  std::size_t capacity_;
  std::size_t words_ = 0;
  Mutex mutex_;
  std::unordered_map<Key, Entry, KeyHash> entries_;
  std::list<const Key*> by_age_;
};

}  // namespace frit::runtime
