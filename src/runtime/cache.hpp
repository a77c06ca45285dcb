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
/// the entries' sizes pass `capacity`. Unless `size_of` is given, an entry's size is its key's
/// words, which is a fair measure of what is built from a structure.
template <typename T>
class Cache {
 public:
  explicit Cache(std::size_t capacity, std::size_t (*size_of)(const T&) = nullptr)
      : capacity_(capacity), size_of_(size_of) {}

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

  void clear() {
    const std::lock_guard lock(mutex_);
    while (!by_age_.empty()) forget_oldest();
  }

 private:
  struct Entry {
    std::shared_ptr<T> value;
    std::list<const Key*>::iterator age;
    std::size_t size;
  };

  std::shared_ptr<T> insert(const Key& key, std::shared_ptr<T> value) {
    std::list<const Key*> age(1);  // Allocated first, so that a failure leaves no half entry.
    const std::size_t size = size_of_ != nullptr ? size_of_(*value) : key.size();
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] =
        entries_.try_emplace(key, Entry{std::move(value), age.begin(), size});
    if (!is_new) return entry->second.value;
    age.front() = &entry->first;
    by_age_.splice(by_age_.end(), age);
    total_ += size;
    while (total_ > capacity_ && by_age_.size() > 1) forget_oldest();
    return entry->second.value;
  }

  void forget_oldest() {
    const auto oldest = entries_.find(*by_age_.front());
    total_ -= oldest->second.size;
    entries_.erase(oldest);
    by_age_.pop_front();
  }

  std::size_t capacity_;
  std::size_t (*size_of_)(const T&);
  std::size_t total_ = 0;
  Mutex mutex_;
  std::unordered_map<Key, Entry, KeyHash> entries_;
  std::list<const Key*> by_age_;
};

}  // namespace frit::runtime
