#include "runtime/arena.hpp"

#include <algorithm>
#include <random>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using Span = runtime::Arena::Span;

class Arena : public ::testing::Test {
 protected:
  Arena() { arena_.add_region(memory_); }

  std::array<std::byte, 1000> memory_{};
  runtime::Arena arena_;
};

TEST_F(Arena, FreedNeighboursServeALargerBlock) {
  const std::array blocks{arena_.take(300), arena_.take(300), arena_.take(300)};
  EXPECT_EQ(arena_.take(101), nullptr);
  arena_.give_back({blocks[1], 300}, 1);
  arena_.give_back({blocks[0], 300}, 2);
  EXPECT_EQ(arena_.idle_bytes(), 600);
  EXPECT_EQ(arena_.take(600), memory_.data());
  EXPECT_EQ(arena_.idle_bytes(), 0);
}

TEST_F(Arena, ReusingTheStartOfAnIdlePartLeavesTheRestItsAge) {
  arena_.give_back({arena_.take(900), 900}, 1);
  arena_.give_back({arena_.take(100), 100}, 2);
  arena_.remove_empty_regions(1, [&](Span) { ADD_FAILURE() << "a part was used since"; });
  Span discarded;
  arena_.forget_idle_parts(1, [&](Span part) { discarded = part; });
  EXPECT_EQ(discarded.data(), memory_.data() + 100);
  EXPECT_EQ(discarded.size(), 800);
  EXPECT_EQ(arena_.idle_bytes(), 100);
}

TEST_F(Arena, BlocksNeverOverlapAndOnlyFreeMemoryIsDiscarded) {
  std::mt19937 random(1);
  std::vector<Span> live;
  const auto is_free = [](Span part) { return std::ranges::count(part, std::byte{1}) == 0; };
  for (int turn = 0; turn < 3000; ++turn) {
    const std::size_t size = 1 + random() % 90;
    if (std::byte* block = random() % 2 == 0 ? arena_.take(size) : nullptr) {
      ASSERT_TRUE(is_free(live.emplace_back(block, size)));
      std::ranges::fill(live.back(), std::byte{1});
    } else if (!live.empty()) {
      std::swap(live[random() % live.size()], live.back());
      std::ranges::fill(live.back(), std::byte{0});
      arena_.give_back(live.back(), turn);
      live.pop_back();
    }
    if (turn % 100 == 0)
      arena_.forget_idle_parts(turn / 2, [&](Span part) { EXPECT_TRUE(is_free(part)); });
  }
  std::size_t released = 0;
  for (const Span block : live) {
    arena_.remove_empty_regions(3000,
                                [&](Span) { ADD_FAILURE() << "a region in use was released"; });
    arena_.give_back(block, 3000);
  }
  arena_.remove_empty_regions(3000, [&](Span region) { released += region.size(); });
  EXPECT_EQ(released, memory_.size());
  EXPECT_EQ(arena_.idle_bytes(), 0);
}

}  // namespace
}  // namespace frit::testing
