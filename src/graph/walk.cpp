#include "graph/walk.hpp"

#include <algorithm>

namespace frit::graph {

// A stale index is harmless: it points past the end or at another node.
bool Walk::contains(const Node& node) const {
  return node.walk_index < size() && (*this)[node.walk_index].node == &node;
}

std::int32_t Walk::add(Node& root) {
  // Field by field: copying a whole visit would wait for the small writes that have just made it.
  const auto append = [](std::vector<Visit>& list, Node& node, Kind kind) -> Visit& {
    Visit& added = list.emplace_back();
    added.node = &node;
    added.kind = kind;
    return added;
  };
  stack_.clear();
  if (!contains(root)) append(stack_, root, root.kind());
  while (!stack_.empty()) {
    Visit& visit = stack_.back();
    Node* input = visit.arity < kMaxInputs ? visit.node->inputs()[visit.arity].get() : nullptr;
    if (input == nullptr) {
      visit.node->walk_index = size();
      Visit& done = append(visits_, *visit.node, visit.kind);
      for (; done.arity < visit.arity; ++done.arity)
        done.inputs[done.arity] = visit.inputs[done.arity];
      stack_.pop_back();
    } else if (contains(*input)) {
      visit.inputs[visit.arity++] = input->walk_index;
      ++visits_[static_cast<std::size_t>(input->walk_index)].uses;
    } else if (!input->inputs()[0]) {
      input->walk_index = visit.inputs[visit.arity++] = size();
      append(visits_, *input, input->kind()).uses = 1;
    } else {
      append(stack_, *input, input->kind());
    }
  }
  return root.walk_index;
}

std::int64_t bytes_kept_alive(const Node& node) {
  const runtime::Buffer& buffer = *node.storage().buffer;
  return buffer.references() == 1 ? buffer.bytes() : std::min(buffer.bytes(), node.bytes());
}

}  // namespace frit::graph
