#include <fmt/format.h>

#include <fstream>

#include "runtime/cache.hpp"
#include "runtime/counters.hpp"
#include "runtime/disk_cache.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

namespace fs = std::filesystem;

TEST(Cache, ForgetsWhatHasGoneUnusedLongest) {
  runtime::Cache<int> cache(2);
  int builds = 0;
  const auto get = [&](std::uint64_t word) {
    return *cache.get({word}, [&] { return std::make_shared<int>(++builds); });
  };
  EXPECT_EQ((std::vector{get(7), get(8), get(7), get(9), get(7), get(8)}),
            (std::vector{1, 2, 1, 3, 1, 4}));
}

class DiskCache : public ::testing::Test {
 protected:
  fs::path only_entry() const { return fs::directory_iterator(place_)->path(); }

  TemporaryFolder folder_;
  fs::path place_ = folder_.path() / "new" / "cache";
  runtime::DiskCache cache_{place_, std::uintmax_t{3} * 4096};
};

TEST_F(DiskCache, GivesBackWhatWasStoredInAPrivateFolder) {
  EXPECT_EQ(cache_.load("key"), std::nullopt);
  cache_.store("key", std::string("a\0b", 3));
  EXPECT_EQ(cache_.load("key"), std::string("a\0b", 3));
  EXPECT_EQ(cache_.load("other"), std::nullopt);
  EXPECT_EQ(fs::status(place_).permissions(), fs::perms::owner_all);
}

TEST_F(DiskCache, ADamagedEntryIsAMiss) {
  cache_.store("key", "content");
  std::ofstream(only_entry(), std::ios::app) << "x";
  EXPECT_EQ(cache_.load("key"), std::nullopt);
  fs::resize_file(only_entry(), 5);
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCache, AnEntryOfAnotherVersionIsAMiss) {
  cache_.store("key", "content");
  const auto load_as_left_by = [&](const std::string& release) {
    const std::string checked = fmt::format("frit {} 3:keycontent", release);
    std::ofstream(only_entry()) << fmt::format("{:016x}{}", std::hash<std::string>()(checked),
                                               checked);
    return cache_.load("key");
  };
  EXPECT_EQ(load_as_left_by(version()), "content");
  EXPECT_EQ(load_as_left_by("0.0.0"), std::nullopt);
}

TEST_F(DiskCache, AnEntryThatOthersCouldHaveWrittenIsAMiss) {
  cache_.store("key", "content");
  fs::permissions(only_entry(), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCache, AnEntryThatIsALinkIsAMiss) {
  cache_.store("key", "content");
  const fs::path entry = only_entry(), elsewhere = folder_.path() / "elsewhere";
  fs::rename(entry, elsewhere);
  fs::create_symlink(elsewhere, entry);
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCache, AFolderThatCannotBeMadeIsNoError) {
  std::ofstream(folder_.path() / "new") << "a file in the way";
  cache_.store("key", "content");
  cache_.prune();
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCache, PruningKeepsToTheCapacityAndLeavesOtherFiles) {
  for (int i = 0; i < 10; ++i) cache_.store(std::to_string(i), "content");
  std::ofstream(place_ / "notes.txt") << "mine";
  cache_.prune();
  EXPECT_EQ(std::distance(fs::directory_iterator(place_), {}), 4);
  EXPECT_TRUE(fs::exists(place_ / "notes.txt"));
}

TEST(LoadOrCompile, PrunesAtItsFirstStoreWhateverElseWasCompiled) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto keeps_too_much = [] {
    const TemporaryFolder folder;
    runtime::settings().cache_directory = folder.path();
    runtime::DiskCache(folder.path()).store("old", "");
    const fs::path old = fs::directory_iterator(folder.path())->path();
    fs::resize_file(old, runtime::DiskCache::kDefaultCapacity + 1);
    ++runtime::counters().native_compilations;  // As a driver with a cache of its own does.
    runtime::load_or_compile("new", [] { return "code"; });
    return fs::exists(old);
  };
  EXPECT_EXIT(std::exit(keeps_too_much()), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace frit::testing
