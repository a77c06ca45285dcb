#pragma once

// Lets an update write into its base's memory, when nothing else can tell.

#include <mutex>

#include "graph/walk.hpp"

namespace frit::fusion {

/// The right to compute an update in `memory`, its base's buffer. While it is held, other threads
/// keep away from the update. It must outlive the update's commit.
class InPlace {
 public:
  /// The caller has `last_uses` references to the memory that it drops after the update. `walk` is
  /// working memory. If `can_start_again` is false at the end, the update is marked as lost.
  InPlace(graph::Node& update, const runtime::Buffer& memory, std::int64_t last_uses,
          graph::Walk& walk, const bool& can_start_again);
  ~InPlace();
  InPlace(const InPlace&) = delete;
  InPlace& operator=(const InPlace&) = delete;

  bool is_granted() const { return is_granted_; }

 private:
  bool is_granted_ = false;
  const bool& can_start_again_;
  /// Null unless other threads could reach the memory through the update.
  Ref<graph::Node> update_;
};

/// If the walk has a base that another thread is changing, waits and returns true. The walk is then
/// out of date. `lock` holds `graph_mutex`. Throws if it has a lost update.
bool wait_for_updates(const graph::Walk& walk, std::unique_lock<std::mutex>& lock);

}  // namespace frit::fusion
