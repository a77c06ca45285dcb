#include "tensor/watch_list.hpp"

#include <functional>

#include "tensor/internals.hpp"
#include "tensor/pending.hpp"

namespace frit::tensor {

std::vector<Ref<graph::Node>> WatchList::add(graph::Node& node) {
  const std::lock_guard lock(mutex_);
  insert(node);
  unchecked_ += std::min(node.largest_read, kBytesBetweenWalks);
  // A chain of small results, as in decoding, counts its large buffer at each link. And the last
  // condition keeps the time spent on a long list linear.
  const std::int64_t built = all_built.load(std::memory_order_relaxed);
  const std::int64_t allocated = all_allocated();
  const std::int64_t growth =
      allocated - allocated_at_count_ + (is_walk_due(node) ? built - built_at_count_ : 0);
  if (std::min(unchecked_, growth) < kBytesBetweenWalks || 8 * ++added_ < nodes_.size()) return {};
  start_counting();
  std::vector<Ref<graph::Node>> pending;
  pending.reserve(nodes_.size());
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    if (nodes_[i]->is_computed()) {
      erase(*nodes_[i]);
    } else {
      pending.emplace_back(nodes_[i]);
    }
  }
  return pending;
}

void WatchList::add_quietly(graph::Node& node) {
  const std::lock_guard lock(mutex_);
  if (node.watch_index < 0) insert(node);
}

std::vector<Ref<graph::Node>> WatchList::latest(std::int64_t serial) {
  const std::lock_guard lock(mutex_);
  std::vector<Ref<graph::Node>> found;
  const std::size_t first = nodes_.size() - std::min<std::size_t>(nodes_.size(), kMostNodes);
  for (std::size_t i = nodes_.size(); i-- > first;) {
    if (nodes_[i]->is_computed()) {
      erase(*nodes_[i]);
    } else if (nodes_[i]->serial >= serial) {
      found.emplace_back(nodes_[i]);
    }
  }
  std::ranges::sort(found, std::greater(), &graph::Node::serial);
  return found;
}

void WatchList::note(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  unchecked_ += bytes;
}

void WatchList::remove(graph::Node& node) {
  const std::lock_guard lock(mutex_);
  if (node.watch_index >= 0) erase(node);
}

void WatchList::insert(graph::Node& node) {
  nodes_.push_back(&node);
  node.watch_index = static_cast<std::int32_t>(nodes_.size() - 1);
}

void WatchList::erase(graph::Node& node) {
  const std::int32_t index = node.watch_index;
  nodes_.back()->watch_index = index;
  nodes_[index] = nodes_.back();
  nodes_.pop_back();
  node.watch_index = -1;
  // Otherwise earlier work would shift the walks of the next loop, and with them its plans.
  if (nodes_.empty()) start_counting();
}

void WatchList::start_counting() {
  built_at_count_ = all_built.load(std::memory_order_relaxed);
  allocated_at_count_ = all_allocated();
  unchecked_ = 0;
  added_ = 0;
}

WatchList& watch_list() {
  static auto* const list = new WatchList();
  return *list;
}

void stop_watching(graph::Node& node) { watch_list().remove(node); }

}  // namespace frit::tensor
