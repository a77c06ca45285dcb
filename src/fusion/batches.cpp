// A small step is put off until a larger one needs it. All that are due then run level by level,
// and those of one level with the same kernel become one step.

#include "fusion/batches.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

namespace frit::fusion {
namespace {

/// Moving more takes longer than a launch, and keeping it for a while would cost memory.
constexpr std::int64_t kMostSmallBytes = std::int64_t{1} << 20;
/// The most that the waiting steps may keep alive between them.
constexpr std::int64_t kMostWaitingBytes = std::int64_t{32} << 20;
/// A batch's outputs are all allocated before any of its inputs is freed.
constexpr std::size_t kMostInBatch = 256;

class Batcher {
 public:
  explicit Batcher(const PlanGraph& nodes) : nodes_(nodes) {}

  std::vector<Step> run(std::vector<Step> steps) && {
    for (Step& step : steps) {
      if (can_wait(step)) {
        put_off(std::move(step));
        if (waiting_bytes_ > kMostWaitingBytes) release(all_waiting());
        continue;
      }
      // An update can take its base's memory only after the base's readers.
      release(step.base == kNoNode ? needed_by(step) : all_waiting());
      ordered_.push_back(std::move(step));
    }
    release(all_waiting());
    return std::move(ordered_);
  }

 private:
  bool can_wait(const Step& step) const {
    const auto is_small = [&](NodeId id) { return nodes_[id].bytes() <= kMostSmallBytes; };
    const auto costs_no_memory = [&](NodeId id) {
      return is_small(id) || nodes_[id].kind == graph::Kind::kBuffer;
    };
    return step.device->batches_launches() && !stands_alone(step.kind) &&
           step.launches.size() == 1 &&
           std::ranges::all_of(step.outputs, is_small, &Step::Output::node) &&
           std::ranges::all_of(step.reads, costs_no_memory);
  }

  std::int64_t bytes_kept_by(const Step& step) const {
    std::int64_t bytes = 0;
    for (const Step::Output& output : step.outputs) bytes += nodes_[output.node].bytes();
    for (const NodeId id : step.reads) {
      if (nodes_[id].kind != graph::Kind::kBuffer) bytes += nodes_[id].bytes();
    }
    return bytes;
  }

  void put_off(Step step) {
    waiting_bytes_ += bytes_kept_by(step);
    for (const Step::Output& output : step.outputs) writers_[output.node] = count_;
    waiting_.emplace(count_++, std::move(step));
  }

  std::map<std::size_t, Step> all_waiting() { return std::exchange(waiting_, {}); }

  std::map<std::size_t, Step> needed_by(const Step& step) {
    std::map<std::size_t, Step> needed;
    for (std::vector<NodeId> reads = step.reads; !reads.empty();) {
      const auto writer = writers_.find(reads.back());
      reads.pop_back();
      if (writer == writers_.end() || !waiting_.contains(writer->second)) continue;
      const Step& found = needed.insert(waiting_.extract(writer->second)).position->second;
      reads.insert(reads.end(), found.reads.begin(), found.reads.end());
    }
    return needed;
  }

  void release(std::map<std::size_t, Step> due) {
    std::unordered_map<NodeId, std::size_t> levels_after;
    std::vector<std::vector<Step>> levels;
    std::map<std::pair<std::size_t, Key>, std::size_t> places;
    for (auto& [number, step] : due) {
      waiting_bytes_ -= bytes_kept_by(step);
      std::size_t level = 0;
      for (const NodeId id : step.reads) level = std::max(level, levels_after[id]);
      for (const Step::Output& output : step.outputs) levels_after[output.node] = level + 1;
      if (level == levels.size()) levels.emplace_back();
      std::vector<Step>& own = levels[level];
      const auto [place, is_new] =
          places.try_emplace({level, words_of(step.launches[0].kernel->key, *step.device)});
      if (!is_new && own[place->second].launches.size() < kMostInBatch) {
        join(own[place->second], std::move(step));
      } else {
        place->second = own.size();
        own.push_back(std::move(step));
      }
    }
    for (std::vector<Step>& level : levels) std::ranges::move(level, std::back_inserter(ordered_));
  }

  static void join(Step& batch, Step step) {
    batch.is_batch = true;
    batch.launches.push_back(std::move(step.launches[0]));
    batch.outputs.insert(batch.outputs.end(), step.outputs.begin(), step.outputs.end());
    for (const NodeId id : step.reads) {
      if (std::ranges::count(batch.reads, id) == 0) batch.reads.push_back(id);
    }
  }

  const PlanGraph& nodes_;
  std::vector<Step> ordered_;
  /// The steps that are put off are numbered in their order.
  std::size_t count_ = 0;
  std::map<std::size_t, Step> waiting_;
  std::int64_t waiting_bytes_ = 0;
  std::unordered_map<NodeId, std::size_t> writers_;
};

}  // namespace

void batch_small_steps(const PlanGraph& nodes, std::vector<Step>& steps) {
  const auto batches = [](const Step& step) { return step.device->batches_launches(); };
  if (std::ranges::any_of(steps, batches)) steps = Batcher(nodes).run(std::move(steps));
}

}  // namespace frit::fusion
