#pragma once

#include <vector>

#include "graph/node.hpp"
#include "runtime/fork.hpp"

namespace frit::tensor {

/// Small pending results of large buffers. They have handles, and one leaves before its last handle
/// does, so those in the list are alive.
class WatchList {
 public:
  /// Returns the pending ones if it is time to count them, and otherwise none.
  std::vector<Ref<graph::Node>> add(graph::Node& node);
  void add_quietly(graph::Node& node);
  void remove(graph::Node& node);

  /// The pending ones that were made since that serial, the latest first.
  std::vector<Ref<graph::Node>> latest(std::int64_t serial);

  /// Brings the next count nearer.
  void note(std::int64_t bytes);

 private:
  void insert(graph::Node& node);
  void erase(graph::Node& node);
  void start_counting();

  runtime::Mutex mutex_;
  std::vector<graph::Node*> nodes_;
  std::int64_t unchecked_ = 0, built_at_count_ = 0, allocated_at_count_ = 0;
  std::size_t added_ = 0;
};

WatchList& watch_list();

}  // namespace frit::tensor
