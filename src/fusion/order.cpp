#include <algorithm>
#include <map>
#include <utility>

#include "fusion/groups.hpp"

namespace frit::fusion {
namespace {

/// Below this, memory is not worth a change of order.
constexpr std::int64_t kLeastBytes = std::int64_t{64} << 10;

class Orderer {
 public:
  Orderer(const PlanGraph& nodes, std::vector<Group>& groups)
      : nodes_(nodes), groups_(groups), is_to_come_(static_cast<std::size_t>(nodes.size())) {
    for (Group& group : groups) {
      for (const Access& read : group.reads) readers_.emplace(read.node, &group);
      for (const NodeId id : group.roots) is_to_come_[id] = true;
    }
  }

  std::vector<Group> run() && {
    // A slice that is copied out of a buffer may share it with an update's base.
    for (Group& group : groups_) {
      const Ref<const graph::Primitive>& call = nodes_[group.roots[0]].primitive;
      if (call && !call->traits.is_launch && !call->traits.initialized.empty()) run_if_ready(group);
    }
    for (Group& group : groups_) {
      // The readers of an update's base go first, so that the update may take the base's memory.
      const auto [first, last] = readers_.equal_range(group.base);
      for (auto reader = first; reader != last; ++reader) {
        if (reader->second != &group) run_if_ready(*reader->second);
      }
      readers_.erase(first, last);
      if (!put_off(group)) run_if_ready(group);
      for (; followed_ < ordered_.size(); ++followed_) follow(followed_);
    }
    internal_check(ordered_.size() == groups_.size(), "a group reads what no earlier one writes");
    return std::move(ordered_);
  }

 private:
  void run_if_ready(Group& group) {
    const auto is_missing = [&](const Access& read) {
      return is_to_come_[read.node] && !waiting_.contains(read.node);
    };
    if (group.roots.empty() || std::ranges::any_of(group.reads, is_missing)) return;
    for (const Access& read : group.reads) {
      if (is_to_come_[read.node]) run_if_ready(*waiting_.at(read.node));
    }
    for (const NodeId id : group.roots) is_to_come_[id] = false;
    ordered_.push_back(std::exchange(group, {}));
  }

  /// A matmul that is larger than its operands waits for its first reader. The gradients of a
  /// weight that is used again and again are then added up as they are made.
  bool put_off(Group& group) {
    if (group.roots.size() != 1) return false;
    const NodeId id = group.roots[0];
    const PlanNode& node = nodes_[id];
    if (node.kind != graph::Kind::kMatmul || node.bytes() < kLeastBytes || !readers_.contains(id))
      return false;
    const std::int64_t read = nodes_[node.inputs[0]].bytes() + nodes_[node.inputs[1]].bytes();
    if (read > node.bytes() / 2) return false;
    waiting_.emplace(id, &group);
    return true;
  }

  /// Steps that shrink their input run first, so that they find it in cache and it can be freed
  /// early. A weight's gradient is one.
  void follow(std::size_t number) {
    for (const NodeId id : std::vector(ordered_[number].roots)) {
      const std::int64_t bytes = nodes_[id].bytes();
      if (bytes < kLeastBytes) continue;
      const auto [first, last] = readers_.equal_range(id);
      for (auto reader = first; reader != last; ++reader) {
        Group& group = *reader->second;
        std::int64_t written = 0;
        for (const NodeId each : group.roots) written += nodes_[each].bytes();
        if (group.base == kNoNode && written <= bytes / 2) run_if_ready(group);
      }
    }
  }

  const PlanGraph& nodes_;
  std::vector<Group>& groups_;
  std::multimap<NodeId, Group*> readers_;
  std::vector<bool> is_to_come_;
  /// The groups that were put off, by their roots.
  std::map<NodeId, Group*> waiting_;
  std::vector<Group> ordered_;
  std::size_t followed_ = 0;
};

}  // namespace

void improve_order(const PlanGraph& nodes, std::vector<Group>& groups) {
  if (groups.size() > 1) groups = Orderer(nodes, groups).run();
}

}  // namespace frit::fusion
