#pragma once

#include <cstdint>
#include <ranges>
#include <vector>

#include "graph/node.hpp"

namespace frit::graph {

/// A node as a walk found it.
struct Visit {
  Node* node = nullptr;
  Kind kind = Kind::kBuffer;
  /// The edges that lead to it from within the walk.
  std::int32_t uses = 0;

  /// Its inputs' places in the walk.
  std::int32_t input(std::size_t number) const { return node->inputs()[number]->walk_index; }
  auto inputs() const { return node->inputs() | std::views::transform(place_of); }

 private:
  static std::int32_t place_of(const Ref<Node>& each) { return each->walk_index; }
};

/// The pending nodes that some roots need and the computed nodes that those read, inputs first. The
/// order depends on the graph's structure alone. It is valid while `graph_mutex` is held.
class Walk {
 public:
  /// Forgets the last walk but keeps its memory.
  void clear() { visits_.clear(); }
  /// Adds what the root needs, and returns the root's place.
  std::int32_t add(Node& root);

  std::int32_t size() const { return static_cast<std::int32_t>(visits_.size()); }
  const Visit& operator[](std::int32_t index) const { return visits_[index]; }
  auto begin() const { return visits_.begin(); }
  auto end() const { return visits_.end(); }

 private:
  bool contains(const Node& node) const;

  std::vector<Visit> visits_;
  /// Unfinished nodes, each with the number of its next input.
  std::vector<std::pair<Node*, std::size_t>> stack_;
};

/// The bytes that dropping this computed node would free, or that it stands for in a shared buffer.
std::int64_t bytes_kept_alive(const Node& node);

}  // namespace frit::graph
