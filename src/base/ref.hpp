#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace frit {

/// An object that `Ref`s share. Destroying one may release others, to any depth, without recursion.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  void retain() const { references_.fetch_add(1, std::memory_order_relaxed); }
  [[gnu::always_inline]] void release() const {
    // The only owner need not pay for an atomic write: nobody else can take a new reference.
    if (references_.load(std::memory_order_acquire) == 1 ||
        references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      destroy();
    }
  }
  /// An acquire load: a thread whose reference is no longer counted has finished with the object.
  std::int64_t references() const { return references_.load(std::memory_order_acquire); }

 private:
  void destroy() const noexcept;

  mutable std::atomic<std::int64_t> references_ = 1;
  mutable const Counted* next_to_destroy_ = nullptr;
};

/// Shared ownership of a `Counted`, in one pointer.
template <typename T>
class Ref {
 public:
  Ref() = default;
  /// One more reference to an object that something else keeps alive for now.
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <typename Derived>
  Ref(Ref<Derived> other) : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  template <typename... Arguments>
  static Ref make(Arguments&&... arguments) {
    Ref ref;
    ref.object_ = new T(std::forward<Arguments>(arguments)...);
    return ref;
  }

  /// Hands the reference to the caller, who must `release` it.
  T* leak() { return std::exchange(object_, nullptr); }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace frit
