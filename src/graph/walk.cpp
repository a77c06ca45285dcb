#include "graph/walk.hpp"

#include <algorithm>

namespace frit::graph {

// A stale index is harmless: it points past the end or at another node.
bool Walk::contains(const Node& node) const {
  return node.walk_index < size() && (*this)[node.walk_index].node == &node;
}

std::int32_t Walk::add(Node& root) {
  // Field by field: copying a whole visit would wait for the small writes that have just made it.
  const auto finish = [&](Node& node, std::int32_t uses) __attribute__((always_inline)) {
    node.walk_index = size();
    Visit& visit = visits_.emplace_back();
    visit.node = &node;
    visit.kind = node.kind();
    visit.uses = uses;
  };
  if (contains(root)) return root.walk_index;
  stack_.clear();
  for (std::pair<Node*, std::size_t> at{&root, 0};;) {
    auto& [node, next] = at;
    if (next == node->inputs().size()) {
      finish(*node, stack_.empty() ? 0 : 1);
      if (stack_.empty()) return root.walk_index;
      at = stack_.back();
      stack_.pop_back();
    } else if (Node& input = *node->inputs()[next++]; contains(input)) {
      ++visits_[input.walk_index].uses;
    } else if (input.inputs().empty()) {
      finish(input, 1);
    } else {
      stack_.push_back(std::exchange(at, {&input, 0}));
    }
  }
}

std::int64_t bytes_kept_alive(const Node& node) {
  const runtime::Buffer& buffer = *node.storage().buffer;
  return buffer.references() == 1 ? buffer.bytes() : std::min(buffer.bytes(), node.bytes());
}

}  // namespace frit::graph
