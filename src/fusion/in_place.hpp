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
  /// working memory.
  InPlace(graph::Node& update, runtime::Buffer& memory, std::int64_t last_uses, graph::Walk& walk);
  ~InPlace();
  InPlace(const InPlace&) = delete;
  InPlace& operator=(const InPlace&) = delete;

  bool is_granted() const { return is_granted_; }
  /// For a chain of overwrites that failed before its last `unmade` ones. The memory holds the
  /// result of those before, which therefore must not run again.
  void commit_all_but(std::size_t unmade);

 private:
  bool is_granted_ = false;
  runtime::Buffer& memory_;
  /// Null unless other threads could reach the memory through the update.
  Ref<graph::Node> update_;
};

/// If the walk has a base that another thread is changing, waits and returns true. The walk is then
/// out of date. `lock` holds `graph_mutex`.
bool wait_for_updates(const graph::Walk& walk, std::unique_lock<std::mutex>& lock);

}  // namespace frit::fusion
