#include "fusion/order.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace frit::fusion {
namespace {

/// Below this, memory is not worth a change of order.
constexpr std::int64_t kLeastBytes = std::int64_t{64} << 10;

class Orderer {
 public:
  Orderer(const Items& items, std::vector<Group>& groups)
      : items_(items), groups_(groups), is_to_come_(static_cast<std::size_t>(items.size())) {
    for (Group& group : groups) {
      for (const Access& read : group.reads) readers_.emplace(read.item, &group);
      for (const ItemId id : group.anchors) is_to_come_[id] = true;
    }
  }

  std::vector<Group> run() && {
    for (Group& group : groups_) {
      // The readers of an update's base go first, so that the update may take the base's memory.
      const auto [first, last] = readers_.equal_range(group.base);
      for (auto reader = first; reader != last; ++reader) {
        if (reader->second != &group) run_if_ready(*reader->second);
      }
      readers_.erase(first, last);
      run_if_ready(group);
      for (; followed_ < ordered_.size(); ++followed_) follow(followed_);
    }
    return std::move(ordered_);
  }

 private:
  void run_if_ready(Group& group) {
    const auto is_missing = [&](const Access& read) { return is_to_come_[read.item]; };
    if (group.anchors.empty() || std::ranges::any_of(group.reads, is_missing)) return;
    for (const ItemId id : group.anchors) is_to_come_[id] = false;
    ordered_.push_back(std::exchange(group, {}));
  }

  /// What boils a result down, as a weight's gradient does a cotangent, runs as soon as it can. It
  /// finds that result in cache, and does not keep it waiting in memory.
  void follow(std::size_t number) {
    for (const ItemId id : std::vector(ordered_[number].anchors)) {
      const std::int64_t bytes = items_[id].node->bytes();
      if (bytes < kLeastBytes) continue;
      const auto [first, last] = readers_.equal_range(id);
      for (auto reader = first; reader != last; ++reader) {
        Group& group = *reader->second;
        std::int64_t written = 0;
        for (const ItemId each : group.anchors) written += items_[each].node->bytes();
        if (group.base == kNoItem && written <= bytes / 2) run_if_ready(group);
      }
    }
  }

  const Items& items_;
  std::vector<Group>& groups_;
  std::multimap<ItemId, Group*> readers_;
  std::vector<bool> is_to_come_;
  std::vector<Group> ordered_;
  std::size_t followed_ = 0;
};

}  // namespace

void improve_order(const Items& items, std::vector<Group>& groups) {
  if (groups.size() > 1) groups = Orderer(items, groups).run();
}

}  // namespace frit::fusion
