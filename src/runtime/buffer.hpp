#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/recycler.hpp"
#include "base/ref.hpp"
#include "runtime/allocator.hpp"
#include "runtime/counters.hpp"

namespace frit::runtime {

/// Memory that holds elements: a block from an allocator, or someone else's.
class Buffer final : public Counted {
 public:
  Buffer(CachingAllocator& allocator, std::int64_t bytes)
      : data_(allocator.allocate(bytes)), bytes_(bytes), allocator_(&allocator) {
    count();
  }
  /// Foreign memory, which frit never writes.
  Buffer(const void* data, std::int64_t bytes, std::shared_ptr<const void> owner)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))),
        bytes_(bytes),
        owner_(std::move(owner)) {
    count();
  }
  ~Buffer() override {
    if (allocator_ != nullptr) allocator_->free(data_, bytes_);
  }

  static void* operator new(std::size_t) { return Recycler<Buffer>::allocate(); }
  static void operator delete(void* memory) { Recycler<Buffer>::free(memory); }

  std::byte* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }
  bool is_foreign() const { return allocator_ == nullptr; }
  /// Whether another library can write to it, in which case nothing derived from it may be kept.
  bool may_change_unseen() const { return is_foreign() || loans > 0; }

  /// Whether the laziness limit has counted all of it, for a node that reads only a slice.
  std::atomic<bool> is_counted = false;
  /// How many of its references are held by consumers of DLPack.
  std::atomic<std::int32_t> loans = 0;
  /// It rises whenever the content may have changed: at an update in place, and at a loan's end.
  std::atomic<std::uint64_t> version = 0;
  /// What the device's back end has made from the content and keeps with it, such as packed
  /// filters.
  std::shared_ptr<void> derived;
  /// If it is a mask, what indexing has found in it.
  std::shared_ptr<void> found_in_mask;

 private:
  void count() const {
    std::atomic<std::int64_t>& total = counters().bytes_allocated;
    total.store(total.load(std::memory_order_relaxed) + bytes_, std::memory_order_relaxed);
  }

  std::byte* data_;
  std::int64_t bytes_;
  CachingAllocator* allocator_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace frit::runtime
