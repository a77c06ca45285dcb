#pragma once

// Lets an update write into its base's memory, when nothing else can tell.

#include <mutex>

#include "graph/walk.hpp"

namespace frit::fusion {

/// The right to compute an update in `memory`, the caller's reference to its base's buffer. While
/// it is held, other threads keep away from the update. It must outlive the update's commit.
class InPlace {
 public:
  InPlace(graph::Node& update, const runtime::Buffer& memory);
  ~InPlace();
  InPlace(const InPlace&) = delete;
  InPlace& operator=(const InPlace&) = delete;

  bool is_granted() const { return is_granted_; }

 private:
  bool is_granted_ = false;
  /// Null unless other threads could reach the memory through the update.
  Ref<graph::Node> update_;
};

/// If the walk has a base that another thread is changing, waits and returns true. The walk is then
/// out of date. `lock` holds `graph_mutex`.
bool wait_for_updates(const graph::Walk& walk, std::unique_lock<std::mutex>& lock);

}  // namespace frit::fusion
