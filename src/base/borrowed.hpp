#pragma once

#include <memory>
#include <utility>

namespace frit {

/// Working memory that a thread reuses. A nested use gets a fresh object, and so does a use during
/// the thread's exit, as from a static destructor.
template <typename T, typename Tag = T>
class Borrowed {
 public:
  Borrowed() : object_(std::exchange(cache.spare, nullptr)) {
    if (object_ != nullptr) return;
    thread_local const Closer closer;
    object_ = std::make_unique<T>();
  }
  ~Borrowed() {
    ThreadCache& own = cache;
    if (own.spare == nullptr && !own.closed) own.spare = object_.release();
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  T* operator->() const { return object_.get(); }
  T& operator*() const { return *object_; }

  /// Keeps the object from being used again.
  void discard() { object_.reset(); }

 private:
  // It has no destructor, so it stays usable while the thread's other objects are destroyed.
  struct ThreadCache {
    T* spare = nullptr;
    bool closed = false;
  };
  struct Closer {
    ~Closer() { delete std::exchange(cache, {.closed = true}).spare; }
  };

  static inline thread_local ThreadCache cache;
  std::unique_ptr<T> object_;
};

}  // namespace frit
