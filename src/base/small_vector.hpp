#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace frit {

/// A list that holds up to `kInline` elements without allocating.
template <typename T, std::size_t kInline>
class SmallVector {
 public:
  SmallVector() = default;
  /// Unlike an `initializer_list`, this moves the elements that it can.
  template <std::convertible_to<T>... Values>
  SmallVector(Values&&... values) {
    (push_back(std::forward<Values>(values)), ...);
  }
  SmallVector(const SmallVector& other) {
    for (const T& each : other) push_back(each);
  }
  SmallVector(SmallVector&& other) noexcept
      : few_(std::move(other.few_)),
        many_(std::move(other.many_)),
        size_(std::exchange(other.size_, 0)) {}
  SmallVector& operator=(SmallVector other) noexcept {
    swap(other);
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return many_ ? many_->data() : few_.data(); }
  const T* end() const { return begin() + size_; }
  T* begin() { return many_ ? many_->data() : few_.data(); }
  T* end() { return begin() + size_; }
  const T& operator[](std::size_t i) const { return begin()[i]; }
  const T& back() const { return end()[-1]; }

  void push_back(T value) {
    if (size_ < kInline) {
      few_[size_] = std::move(value);
    } else {
      spill(std::move(value));
    }
    ++size_;
  }

  void swap(SmallVector& other) noexcept {
    few_.swap(other.few_);
    many_.swap(other.many_);
    std::swap(size_, other.size_);
  }

 private:
  [[gnu::noinline]] void spill(T value) {
    if (!many_) {
      auto all = std::make_unique<std::vector<T>>(kInline);
      std::ranges::move(few_, all->begin());
      many_ = std::move(all);
    }
    many_->push_back(std::move(value));
  }

  std::array<T, kInline> few_{};
  /// Holds all the elements once `few_` is too small.
  std::unique_ptr<std::vector<T>> many_;
  std::size_t size_ = 0;
};

}  // namespace frit
