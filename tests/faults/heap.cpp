// Replaces the whole program's `new` and `delete`.

#include "faults/heap.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <new>

namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
constinit std::atomic<std::int64_t> successes_left = kNever;
constinit std::atomic<std::int64_t> failures_in_a_row = 0;

void* allocate(std::size_t size, std::align_val_t alignment = {}) noexcept {
  void* memory = nullptr;
  const std::size_t boundary =
      std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  const std::int64_t left = successes_left--;
  const bool fails = left <= 0 && -left < failures_in_a_row;
  return fails || posix_memalign(&memory, boundary, size) != 0 ? nullptr : memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(std::size_t size) { return or_throw(allocate(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t to) { return or_throw(allocate(size, to)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

namespace frit::testing {

FailingHeap::FailingHeap(std::int64_t successes, std::int64_t failures) {
  failures_in_a_row = failures;
  successes_left = successes;
}
FailingHeap::~FailingHeap() { successes_left = kNever; }
bool FailingHeap::has_failed() { return successes_left < 0; }

}  // namespace frit::testing
