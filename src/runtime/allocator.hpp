#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "runtime/arena.hpp"
#include "runtime/fork.hpp"

namespace frit::runtime {

/// Where blocks come from.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// A block aligned to 64 bytes, or null if there is none to be had.
  virtual std::byte* acquire(std::int64_t bytes) = 0;
  virtual void release(std::byte* block, std::int64_t bytes) = 0;

  /// No larger block is asked of it.
  virtual std::int64_t largest_block() const { return std::numeric_limits<std::int64_t>::max(); }

  /// Whether its blocks take room only where they are written.
  virtual bool is_paged() const { return false; }
  /// If so, gives up the room that this part of a block takes.
  virtual void discard(Arena::Span /*part*/) {}
  /// Whether to cut large blocks from larger ones, so that memory which served one size serves all.
  virtual bool can_be_cut() const { return is_paged(); }
};

/// Keeps freed blocks for reuse, because fresh pages cost more than the arithmetic done on them.
/// The block freed last is reused first, while it is still in cache. The idle blocks never add up
/// to much more than the most that was ever in use at once, or `kIdleAllowance` if that is more.
/// Memory that is cut but not paged may have twice that, since only whole regions can go back.
///
/// Blocks wait in classes of size, except for large ones that an `Arena` cuts from regions.
class CachingAllocator {
 public:
  static constexpr std::int64_t kIdleAllowance = std::int64_t{64} << 20;
  static constexpr std::size_t kIdlePeriods = 38;

  /// `forget` frees the blocks in use that can be made again, and returns whether there were any.
  explicit CachingAllocator(MemorySource& source, std::string device_name = "cpu",
                            bool (*forget)() = nullptr);
  ~CachingAllocator();
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;

  /// Throws `MemoryError` if there is no room even without those and the idle blocks.
  std::byte* allocate(std::int64_t bytes);
  void free(std::byte* block, std::int64_t bytes) noexcept;
  /// It calls `forget` first.
  void release_idle_blocks();
  /// Gives back what has been idle through `kIdlePeriods` whole periods, however the caller
  /// measures those. Returns the bytes of such blocks that waited in classes.
  std::int64_t end_period();

  /// Calls `work`, in which a driver or a library takes memory of its own from the same place. If
  /// that throws `MemoryError`, the idle blocks are given back and it is called once more.
  auto making_room(const auto& work) {
    try {
      return work();
    } catch (const MemoryError&) {
      release_idle_blocks();
    }
    return work();
  }

  struct Usage {
    /// As asked for, before rounding up to a block's size.
    std::int64_t in_use = 0;
    std::int64_t peak = 0;
    /// What the blocks that it keeps take.
    std::int64_t idle = 0;
    /// How many are in use.
    std::int64_t blocks = 0;
  };
  Usage usage() const;
  void reset_peak();

 private:
  struct IdleBlock {
    std::byte* block;
    std::uint64_t freed_at;
  };

  std::byte* take(std::int64_t bytes);
  std::int64_t block_size(std::size_t size_class) const;
  bool is_cut(std::int64_t bytes) const;
  std::int64_t size_of_cut(std::int64_t bytes) const;
  std::byte* cut(std::int64_t bytes);
  std::byte* take_from_class(std::int64_t bytes, std::int64_t room);
  std::byte* acquire(std::int64_t bytes, std::int64_t block_size);
  void release_empty_regions(std::uint64_t freed_by);
  void release_oldest(std::vector<IdleBlock>& idle, std::ptrdiff_t count);
  std::int64_t idle_bytes() const;
  void shrink_idle_to(std::int64_t bytes);

  MemorySource& source_;
  std::string device_name_;
  bool (*forget_)();
  mutable Mutex mutex_;
  std::vector<std::vector<IdleBlock>> idle_;  // By size class, oldest first.
  std::int64_t idle_in_classes_ = 0;
  Arena arena_;
  Usage usage_;
  std::int64_t idle_limit_ = kIdleAllowance;
  /// It counts the blocks that are freed.
  std::uint64_t clock_ = 0;
  /// The clock at the ends of the latest periods, oldest first.
  std::array<std::uint64_t, kIdlePeriods> period_ends_{};
};

}  // namespace frit::runtime
