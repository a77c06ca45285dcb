#pragma once

// The limits on pending work, how it is counted, and how it is evaluated when nobody has asked.

#include <algorithm>
#include <atomic>
#include <limits>
#include <span>
#include <vector>

#include "fusion/evaluate.hpp"
#include "graph/node.hpp"
#include "runtime/counters.hpp"

namespace frit::tensor {

inline constexpr std::int64_t kMostNodes = 4096;
/// The bytes that only pending nodes keep alive may pass one of these, but not both.
inline constexpr std::int64_t kMostBytes = std::int64_t{128} << 20;
inline constexpr std::int64_t kMostTimesLargestBuffer = 4;

/// On small tensors the host's work counts most, and that is quickest while the graph is in cache.
/// On large ones, it matters more that even a long step is cut only at its ends.
inline constexpr std::int64_t kMostSmallBytes = std::int64_t{256} << 10;

inline constexpr std::int64_t kBytesBetweenWalks = kMostBytes / 2;

/// The measure of all nodes so far. Threads may lose each other's additions, which only delays a
/// walk.
inline constinit std::atomic<std::int64_t> all_built = 0;

/// A network reads a large buffer every few ops, but allocates nothing while it is recorded. Such
/// reads cause no walk before the node with this serial, so that walks take linear time.
inline constinit std::atomic<std::int64_t> next_walk_at = 0;

inline bool has_small_work(const graph::Node* root) {
  return std::max(root->largest_read, root->bytes()) <= kMostSmallBytes;
}

inline bool is_walk_due(const graph::Node& latest) {
  return latest.serial >= next_walk_at.load(std::memory_order_relaxed);
}

inline std::int64_t all_allocated() {
  return runtime::counters().bytes_allocated.load(std::memory_order_relaxed);
}

/// Whether it is a pending version of a tensor that is being assigned to.
inline bool is_version(const graph::Node& node) {
  return is_update(node.kind()) && !node.is_join();
}

struct Pending {
  std::int64_t nodes = 0;
  std::int64_t bytes = 0;
  std::int64_t largest = 0;
  /// The most bytes that one op reads or writes. Those of a row count, and not its matrix's.
  std::int64_t largest_work = 0;
  /// The serial of the first matmul or primitive.
  std::int64_t network_start = std::numeric_limits<std::int64_t>::max();

  bool has_network_work() const { return network_start != Pending().network_start; }
  bool is_network() const { return has_network_work() && largest_work > kMostSmallBytes; }

  void add_op(const graph::Node& node) {
    ++nodes;
    if (is_network_work(node.kind())) network_start = std::min(network_start, node.serial);
    largest_work = std::max(largest_work, (is_version(node) ? *node.inputs()[0] : node).bytes());
    if (is_version(node) || node.kind() == graph::Kind::kView) return;
    for (const Ref<graph::Node>& input : node.inputs())
      largest_work = std::max(largest_work, input->bytes());
  }

  void add_buffer(std::int64_t size) {
    bytes += size;
    largest = std::max(largest, size);
  }

  bool pins_too_much() const {
    return bytes > kMostBytes && bytes > kMostTimesLargestBuffer * largest;
  }
};

/// Walks all that is pending under the roots.
Pending count_pending(std::span<graph::Node* const> roots);

std::vector<graph::Node*> as_roots(std::span<const Ref<graph::Node>> nodes);

void evaluate_unasked(std::span<graph::Node* const> roots, fusion::Cuts cuts = {});
/// False if a check of the values fails, such as that of an index.
bool evaluate_unless_invalid(std::span<graph::Node* const> roots, fusion::Cuts cuts = {});

// In long_steps.cpp.
/// Whether this thread is in a `WholePass` that has allocated little. What such a pass reads from
/// before it began, history keeps alive anyway.
bool is_in_quiet_pass();
/// Whether it is part of a `WholePass`, and within that one's limits.
bool may_stay_whole(const Pending& pending);

}  // namespace frit::tensor
