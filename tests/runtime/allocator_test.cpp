#include "runtime/allocator.hpp"

#include <map>

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr std::int64_t kMegabyte = 1 << 20;

/// Hands out addresses without memory behind them, up to a capacity.
class FakeMemory final : public runtime::MemorySource {
 public:
  std::byte* acquire(std::int64_t bytes) override {
    if (held + bytes > capacity) return nullptr;
    held += bytes;
    std::byte* block = &addresses_.at(acquired++);
    sizes_[block] = bytes;
    return block;
  }

  void release(std::byte* block, std::int64_t bytes) override {
    EXPECT_EQ(sizes_.extract(block).mapped(), bytes);
    held -= bytes;
  }

  std::int64_t capacity = std::int64_t{1} << 50;
  std::int64_t held = 0;
  std::size_t acquired = 0;

 private:
  std::array<std::byte, 1000> addresses_{};
  std::map<std::byte*, std::int64_t> sizes_;
};

class Allocator : public ::testing::Test {
 protected:
  void use_briefly(std::int64_t bytes) { allocator_.free(allocator_.allocate(bytes), bytes); }

  FakeMemory memory_;
  runtime::CachingAllocator allocator_{memory_};
};

TEST_F(Allocator, ReusesAFreedBlockForASimilarSize) {
  use_briefly(100000);
  use_briefly(99999);
  EXPECT_EQ(memory_.acquired, 1);
  EXPECT_EQ(allocator_.usage().in_use, 0);
  EXPECT_EQ(allocator_.usage().peak, 100000);
}

TEST_F(Allocator, BlocksAreLargeEnoughAndWasteAtMostAnEighth) {
  for (std::int64_t bytes = 1; bytes < std::int64_t{1} << 45; bytes = bytes * 9 / 7 + 1) {
    const std::int64_t before = memory_.held;
    allocator_.allocate(bytes);
    EXPECT_GE(memory_.held - before, bytes);
    EXPECT_LE(memory_.held - before, bytes + std::max<std::int64_t>(bytes / 8, 63));
  }
}

TEST_F(Allocator, IdleBlocksStayBoundedAsSizesChange) {
  for (std::int64_t size = 1; size <= 200; ++size) use_briefly(size * kMegabyte);
  EXPECT_LE(memory_.held, 225 * kMegabyte);
}

TEST_F(Allocator, KeepsOnlyTheBlocksThatAreUsedAgainInTime) {
  use_briefly(8 * kMegabyte);
  for (int turn = 0; turn < 3; ++turn) {
    use_briefly(kMegabyte);
    for (std::size_t i = 0; i < runtime::CachingAllocator::kIdlePeriods; ++i)
      allocator_.end_period();
  }
  EXPECT_EQ(memory_.acquired, 2);
  EXPECT_EQ(memory_.held, kMegabyte);
  allocator_.end_period();
  EXPECT_EQ(memory_.held, 0);
}

TEST_F(Allocator, GivesBackIdleBlocksBeforeFailing) {
  memory_.capacity = 10 * kMegabyte;
  use_briefly(8 * kMegabyte);
  use_briefly(4 * kMegabyte);
  expect_error<MemoryError>([&] { allocator_.allocate(11 * kMegabyte); }, {"11534336"});
  EXPECT_EQ(allocator_.usage().in_use, 0);
}

}  // namespace
}  // namespace frit::testing
