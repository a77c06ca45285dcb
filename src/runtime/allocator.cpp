#include "runtime/allocator.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "base/shape.hpp"
#include "runtime/settings.hpp"

namespace frit::runtime {
namespace {

// Sizes rise in steps of 64 bytes up to 1 KiB, and then in 8 steps per doubling.
constexpr int kGrainBits = 6;
constexpr int kStepBits = 3;
constexpr std::size_t kClasses = (64 - kGrainBits) << kStepBits;

std::size_t class_of(std::int64_t bytes) {
  const auto last = static_cast<std::uint64_t>(std::max<std::int64_t>(bytes, 1) - 1) >> kGrainBits;
  const int shift = std::max(static_cast<int>(std::bit_width(last)) - kStepBits - 1, 0);
  return (static_cast<std::size_t>(shift) << kStepBits) + (last >> shift);
}

std::int64_t size_of_class(std::size_t size_class) {
  const std::size_t shift = std::max<std::size_t>(size_class >> kStepBits, 1) - 1;
  return static_cast<std::int64_t>((size_class - (shift << kStepBits) + 1) << (shift + kGrainBits));
}

constexpr std::int64_t kLeastCut = std::int64_t{256} << 10;
constexpr std::int64_t kPagedRegion = std::int64_t{256} << 20, kWholeRegion = kPagedRegion / 4;

/// Three cache lines short of one page more than it needs, so that neighbours differ in the low
/// bits of their addresses. On recent Intel cores, a stencil runs at a third of its speed if its
/// input and output are a multiple of 1 MiB apart: loads wait for unrelated stores. On AMD's Zen 3,
/// so can a kernel that streams to the same place in a page as it reads from.
std::int64_t staggered_size(std::int64_t bytes) {
  constexpr std::int64_t kPage = 4096, kCacheLine = 64;
  return (divide_up(bytes, kPage) + 1) * kPage - 3 * kCacheLine;
}

}  // namespace

CachingAllocator::CachingAllocator(MemorySource& source, std::string device_name, bool (*forget)())
    : source_(source), device_name_(std::move(device_name)), forget_(forget), idle_(kClasses) {}

CachingAllocator::~CachingAllocator() { shrink_idle_to(0); }

std::byte* CachingAllocator::allocate(std::int64_t bytes) {
  try {
    return take(bytes);
  } catch (const MemoryError&) {
    if (forget_ == nullptr || !forget_()) throw;
  }
  return take(bytes);
}

std::byte* CachingAllocator::take(std::int64_t bytes) {
  const std::int64_t limit = settings().memory_limit;
  const std::lock_guard lock(mutex_);
  if (bytes > limit - usage_.in_use) {
    fail<MemoryError>("cannot allocate {} bytes on {}: {} are in use and FRIT_MEMORY_LIMIT is {}.",
                      bytes, device_name_, usage_.in_use, limit);
  }
  if (bytes >= kLeastCut && bytes > source_.largest_block()) {
    fail<MemoryError>("cannot allocate {} bytes on {}: its driver allows {} in one piece.", bytes,
                      device_name_, source_.largest_block());
  }
  const std::int64_t room = limit - usage_.in_use - bytes;
  std::byte* block = is_cut(bytes) ? cut(bytes) : take_from_class(bytes, room);
  if (is_cut(bytes)) shrink_idle_to(room);
  usage_.in_use += bytes;
  ++usage_.blocks;
  usage_.peak = std::max(usage_.peak, usage_.in_use);
  if (2 * usage_.in_use > idle_limit_) {
    const bool keeps_regions = source_.can_be_cut() && !source_.is_paged();
    idle_limit_ = std::max(idle_limit_, (keeps_regions ? 2 : 1) * usage_.in_use);
  }
  return block;
}

std::int64_t CachingAllocator::block_size(std::size_t size_class) const {
  const std::int64_t size = size_of_class(size_class);
  return size < kLeastCut ? size : std::min(size, source_.largest_block());
}

bool CachingAllocator::is_cut(std::int64_t bytes) const {
  return bytes >= kLeastCut && source_.can_be_cut();
}

std::int64_t CachingAllocator::size_of_cut(std::int64_t bytes) const {
  constexpr std::int64_t kGpuAlignment = 512;
  return source_.is_paged() ? staggered_size(bytes)
                            : divide_up(bytes, kGpuAlignment) * kGpuAlignment;
}

std::byte* CachingAllocator::cut(std::int64_t bytes) {
  const std::int64_t size = size_of_cut(bytes);
  if (std::byte* block = arena_.take(size)) return block;
  // A GPU would have to finish its work to give them back.
  if (source_.is_paged()) release_empty_regions(clock_);
  const std::int64_t ample =
      std::max(source_.is_paged() ? kPagedRegion : kWholeRegion, size_of_class(class_of(size)));
  std::byte* region = source_.acquire(ample);
  arena_.add_region(region != nullptr ? Arena::Span(region, ample)
                                      : Arena::Span(acquire(bytes, size), size));
  return arena_.take(size);
}

std::byte* CachingAllocator::take_from_class(std::int64_t bytes, std::int64_t room) {
  const std::size_t size_class = class_of(bytes);
  std::vector<IdleBlock>& idle = idle_[size_class];
  if (idle.empty()) {
    shrink_idle_to(room);
    return acquire(bytes, block_size(size_class));
  }
  std::byte* block = idle.back().block;
  idle.pop_back();
  idle_in_classes_ -= block_size(size_class);
  return block;
}

std::byte* CachingAllocator::acquire(std::int64_t bytes, std::int64_t size) {
  if (std::byte* block = source_.acquire(size)) return block;
  shrink_idle_to(0);
  if (std::byte* block = source_.acquire(size)) return block;
  fail<MemoryError>("cannot allocate {} bytes on {}: it has no more memory, with {} in use.", bytes,
                    device_name_, usage_.in_use);
}

void CachingAllocator::free(std::byte* block, std::int64_t bytes) noexcept {
  const std::size_t size_class = class_of(bytes);
  const std::lock_guard lock(mutex_);
  usage_.in_use -= bytes;
  --usage_.blocks;
  try {
    if (is_cut(bytes)) {
      arena_.give_back(Arena::Span(block, size_of_cut(bytes)), ++clock_);
    } else {
      idle_[size_class].push_back({block, ++clock_});
      idle_in_classes_ += block_size(size_class);
    }
  } catch (const std::bad_alloc&) {
    return is_cut(bytes) ? source_.discard(Arena::Span(block, bytes))
                         : source_.release(block, block_size(size_class));
  }
  // A margin, for the rounding of sizes and so that the search for old blocks is rare.
  if (idle_bytes() > idle_limit_ + idle_limit_ / 8) shrink_idle_to(idle_limit_);
}

void CachingAllocator::release_idle_blocks() {
  if (forget_ != nullptr) forget_();
  const std::lock_guard lock(mutex_);
  shrink_idle_to(0);
}

std::int64_t CachingAllocator::end_period() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t long_ago = period_ends_.front();
  std::shift_left(period_ends_.begin(), period_ends_.end(), 1);
  period_ends_.back() = clock_;
  release_empty_regions(long_ago);
  arena_.forget_idle_parts(long_ago, [&](Arena::Span part) { source_.discard(part); });
  const std::int64_t before = idle_in_classes_;
  for (std::vector<IdleBlock>& idle : idle_) {
    if (idle.empty()) continue;
    const auto recent = std::ranges::upper_bound(idle, long_ago, {}, &IdleBlock::freed_at);
    release_oldest(idle, recent - idle.begin());
  }
  return before - idle_in_classes_;
}

std::int64_t CachingAllocator::idle_bytes() const {
  return idle_in_classes_ + static_cast<std::int64_t>(arena_.idle_bytes());
}

void CachingAllocator::release_empty_regions(std::uint64_t freed_by) {
  arena_.remove_empty_regions(
      freed_by, [&](Arena::Span region) { source_.release(region.data(), std::ssize(region)); });
}

void CachingAllocator::release_oldest(std::vector<IdleBlock>& idle, std::ptrdiff_t count) {
  const std::int64_t size = block_size(static_cast<std::size_t>(&idle - idle_.data()));
  const auto end = idle.begin() + count;
  for (auto each = idle.begin(); each != end; ++each) source_.release(each->block, size);
  idle_in_classes_ -= count * size;
  idle.erase(idle.begin(), end);
}

// Gives back the older half of the size class that has the oldest block, until enough is gone.
void CachingAllocator::shrink_idle_to(std::int64_t bytes) {
  if (bytes == 0 || idle_bytes() > bytes) release_empty_regions(clock_);
  if (idle_bytes() > bytes)
    arena_.forget_idle_parts(clock_, [&](Arena::Span part) { source_.discard(part); });
  const auto age = [](const std::vector<IdleBlock>& idle) {
    return idle.empty() ? ~std::uint64_t{0} : idle.front().freed_at;
  };
  while (idle_in_classes_ > bytes) {
    std::vector<IdleBlock>& oldest = *std::ranges::min_element(idle_, {}, age);
    release_oldest(oldest, (std::ssize(oldest) + 1) / 2);
  }
}

CachingAllocator::Usage CachingAllocator::usage() const {
  const std::lock_guard lock(mutex_);
  return {usage_.in_use, usage_.peak, idle_bytes(), usage_.blocks};
}

void CachingAllocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  usage_.peak = usage_.in_use;
}

}  // namespace frit::runtime
