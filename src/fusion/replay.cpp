#include "fusion/replay.hpp"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "fusion/lowering.hpp"
#include "graph/node_key.hpp"
#include "runtime/cache.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {

/// A plan, and where its parameters and its results lie.
struct ReplayPlan {
  static constexpr std::int32_t kNoResult = -1;

  struct Result {
    DType dtype;
    std::int64_t bytes;
    /// Its place in the walk, where the parameters come first.
    Origin origin;
    /// Unless it is a parameter, it lies so many elements into a slot's memory after that step.
    NodeId slot = kNoNode;
    std::int64_t offset = 0;
    std::size_t step = 0;
  };

  struct SlotUse {
    /// The result in whose memory it is computed.
    std::int32_t target = kNoResult;
    /// Whether its buffer is on another device.
    bool is_away = false;
  };

  /// Its `buffers` are only those that are no parameters, and no step releases them.
  Plan plan;
  std::vector<Plan::Binding> parameters{};
  std::vector<Result> results{};
  std::vector<SlotUse> uses{};
  /// The numbers of the results that are parameters, and then of those that each step gives.
  std::vector<std::size_t> passed_on{};
  std::vector<std::vector<std::size_t>> given{};
};

namespace {

constexpr std::size_t kReplayCacheWords = std::size_t{1} << 18;

class ReplayPlanner {
 public:
  ReplayPlanner(runtime::Device& device, std::vector<PlanNode> copies, Origin parameters,
                const std::vector<Origin>& results)
      : device_(device), copies_(std::move(copies)), parameters_(parameters) {
    for (PlanNode& parameter : std::span(copies_).first(static_cast<std::size_t>(parameters))) {
      parameter.kind = graph::Kind::kBuffer;
      parameter.commits = false;
    }
    for (const Origin origin : results) {
      made_.results.push_back({copies_[origin].dtype, copies_[origin].bytes(), origin});
      if (origin < parameters) continue;
      copies_[origin].kind == graph::Kind::kBuffer ? store_a_copy(origin)
                                                   : void(copies_[origin].store = true);
    }
  }

  ReplayPlan run(std::size_t first_placed) && {
    do {
      made_.plan = make_plan(copies_);
    } while (!locate_results());
    prepare(made_.plan);
    separate_parameters();
    made_.uses.resize(static_cast<std::size_t>(made_.plan.slots));
    made_.given.resize(made_.plan.steps.size());
    for (const Step& step : made_.plan.steps) {
      for (const Step::Output& output : step.outputs) {
        writers_[output.node] = &step;
        made_.uses[output.node].is_away = step.device != &device_;
      }
    }
    for (std::size_t number = 0; number < made_.results.size(); ++number) {
      const ReplayPlan::Result& result = made_.results[number];
      (result.slot == kNoNode ? made_.passed_on : made_.given[result.step]).push_back(number);
      if (number >= first_placed) compute_into(number);
    }
    return std::move(made_);
  }

 private:
  /// A contiguous copy of the node takes its place as a result.
  void store_a_copy(Origin origin) {
    PlanNode copy = copies_[origin];
    static_cast<graph::Attributes&>(copy) = {.formula = &graph::kCopy};
    copy.kind = graph::Kind::kMap;
    copy.inputs = {origin};
    copy.store = copy.commits = true;
    copies_[origin].store = copies_[origin].commits = false;
    copies_.push_back(std::move(copy));
  }

  /// Returns false if the graph must be planned again, since a result was not contiguous.
  bool locate_results() {
    std::unordered_map<NodeId, Origin> origins;
    for (const auto& [slot, origin] : made_.plan.nodes) origins[slot] = origin;
    bool are_contiguous = true;
    for (std::size_t number = 0; number < made_.plan.steps.size(); ++number) {
      const auto note = [&](Origin origin, NodeId slot, std::int64_t offset) {
        for (ReplayPlan::Result& result : made_.results) {
          if (result.origin == origin)
            result = {result.dtype, result.bytes, origin, slot, offset, number};
        }
      };
      for (const Step::Output& output : made_.plan.steps[number].outputs) {
        if (output.commits) note(origins.at(output.node), output.node, 0);
      }
      for (const auto& [view, access] : made_.plan.steps[number].aliases) {
        const Origin origin = origins.at(view);
        note(origin, access.node, access.layout.offset);
        if (is_contiguous(copies_[origin].shape, access.layout)) continue;
        store_a_copy(origin);
        are_contiguous = false;
      }
    }
    return are_contiguous;
  }

  void separate_parameters() {
    std::vector<bool> stays(static_cast<std::size_t>(made_.plan.slots));
    for (const Plan::Binding& each : std::exchange(made_.plan.buffers, {})) {
      stays[each.slot] = each.origin < 0 || each.origin >= parameters_;
      (stays[each.slot] ? made_.plan.buffers : made_.parameters).push_back(each);
    }
    for (Step& step : made_.plan.steps)
      std::erase_if(step.releases, [&](NodeId id) { return stays[id]; });
  }

  /// Has a result computed straight into the caller's memory, as are the bases that it updates.
  void compute_into(std::size_t number) {
    const ReplayPlan::Result& result = made_.results[number];
    for (NodeId slot = result.slot; writers_.contains(slot);) {
      const Step& step = *writers_.at(slot);
      const auto output = std::ranges::find(step.outputs, slot, &Step::Output::node);
      // A GPU's libraries may count on the alignment of a buffer's start.
      const bool takes_any_address =
          device_.is_host() || (!step.call && !step.launches.back().matmul);
      std::int32_t& target = made_.uses[slot].target;
      if (output->bytes != result.bytes || !takes_any_address || target != ReplayPlan::kNoResult)
        return;
      target = static_cast<std::int32_t>(number);
      slot = step.base;
      if (slot == kNoNode || std::ranges::count(made_.results, slot, &ReplayPlan::Result::slot) > 0)
        return;
    }
  }

  runtime::Device& device_;
  std::vector<PlanNode> copies_;
  Origin parameters_;
  std::unordered_map<NodeId, const Step*> writers_;
  ReplayPlan made_;
};

/// One kernel for all dtypes.
void launch_byte_copy(runtime::Device& device, std::byte* target, const std::byte* source,
                      std::int64_t bytes) {
  const KernelKey key{{.operands = {{ir::Stride::kOne}, {ir::Stride::kOne}}},
                      {{ir::Op::kInput, uint8, {}, 0}, {ir::Op::kOutput, uint8, {0}, 1}}};
  const std::array<Bits, 5> arguments{to_bits(bytes), to_bits(source), 1, to_bits(target), 1};
  prepared(key, device)->executable->launch(arguments);
}

}  // namespace

void copy_within(runtime::Device& device, std::byte* target, const std::byte* source,
                 std::int64_t bytes) {
  runtime::as_launch(
      device, [&] { return runtime::Work{"copy of a loop's value", {"copy"}, 2 * bytes}; },
      [&] {
        device.is_host() ? device.upload(target, source, bytes)
                         : launch_byte_copy(device, target, source, bytes);
      });
}

Replay::Replay(runtime::Device& device, const graph::Nodes& parameters, const graph::Nodes& results,
               std::size_t first_placed)
    : device_(device), first_placed_(first_placed) {
  static auto* const cache = new runtime::Cache<const ReplayPlan>(kReplayCacheWords);
  const runtime::Settings& settings = runtime::settings();
  std::unique_lock lock(graph::graph_mutex());
  Key key;
  // The graph is planned without the lock, so it is then walked again.
  for (Request request;; request.walk.clear()) {
    std::vector<Origin> origins;
    for (const Ref<graph::Node>& each : parameters) request.walk.add(*each);
    for (const Ref<graph::Node>& each : results) origins.push_back(request.walk.add(*each));
    KeyWriter writer(key);
    writer.add_all(std::array<std::size_t, 6>{settings.fuse, runtime::may_use_libraries(),
                                              device.serial, parameters.size(), results.size(),
                                              first_placed});
    writer.add_all(origins);
    for (const graph::Visit& visit : request.walk) write_key(writer, *visit.node, 0);
    if (writer.finish()) plan_ = cache->find(key);
    if (plan_) {
      bind(plan_->plan, request.walk);
      return;
    }
    request.demands.assign(static_cast<std::size_t>(request.walk.size()), {});
    ReplayPlanner planner(device, copy_graph(request), static_cast<Origin>(parameters.size()),
                          origins);
    lock.unlock();
    plan_ = cache->get(
        key, [&] { return std::make_shared<ReplayPlan>(std::move(planner).run(first_placed)); });
    lock.lock();
  }
}

void Replay::run(std::span<Location> arguments, std::span<Location> results) {
  for (const std::size_t number : plan_->passed_on)
    deliver(arguments[plan_->results[number].origin], number, results);
  for (const auto& [id, parameter] : plan_->parameters) place(id, std::move(arguments[parameter]));
  for (Location& unread : arguments) recycle(std::move(unread.buffer));
  auto given = plan_->given.begin();
  for (const Step& step : plan_->plan.steps) {
    run(step, results);
    for (const std::size_t number : *given++) {
      const ReplayPlan::Result& result = plan_->results[number];
      const Slot& own = slot(result.slot);
      deliver({own.buffer, own.data + result.offset * element_bytes(result.dtype),
               own.offset + result.offset},
              number, results);
    }
    for (const Step::Output& output : step.outputs) {
      if (output.is_final) release(output.node);
    }
    for (const NodeId id : step.releases) release(id);
  }
}

void Replay::run(const Step& step, std::span<const Location> results) {
  const bool takes_base = step.base != kNoNode && can_take_base(step, results);
  for (const Step::Output& output : step.outputs) {
    const Location* target = target_of(step, output.node, results);
    if (takes_base) {
      const Slot& base = slot(step.base);
      place(output.node, {base.buffer, base.data, base.offset});
    } else if (target != nullptr) {
      place(output.node, *target);
    } else {
      Ref<runtime::Buffer> buffer = buffer_for(*step.device, output.bytes);
      std::byte* const data = buffer->data();
      place(output.node, {std::move(buffer), data});
    }
    ++slot(output.node).buffer->version;
  }
  launch(step, takes_base);
}

/// The caller's memory for an output, or null. An assignment would take another slice of that
/// buffer, such as the last run's result, for a part of its own target.
const Location* Replay::target_of(const Step& step, NodeId output,
                                  std::span<const Location> results) {
  const std::int32_t number = plan_->uses[output].target;
  if (number == ReplayPlan::kNoResult) return nullptr;
  const auto reads_target = [&](const Assignment& each) {
    return reads_slice_of(each, *results[number].buffer);
  };
  return std::ranges::any_of(step.assignments, reads_target) ? nullptr : &results[number];
}

bool Replay::can_take_base(const Step& step, std::span<const Location> results) {
  const Slot& base = slot(step.base);
  const Location* target = target_of(step, step.outputs[0].node, results);
  return (target != nullptr && target->data == base.data) ||
         (base.buffer->references() == 1 && base.buffer->bytes() == step.outputs[0].bytes);
}

Ref<runtime::Buffer> Replay::buffer_for(runtime::Device& device, std::int64_t bytes) {
  for (auto each = spare_.end(); &device == &device_ && each != spare_.begin();) {
    if ((*--each)->bytes() != bytes) continue;
    Ref<runtime::Buffer> buffer = std::move(*each);
    spare_.erase(each);
    return buffer;
  }
  return Ref<runtime::Buffer>::make(device.allocator(), bytes);
}

void Replay::release(NodeId id) {
  Ref<runtime::Buffer> buffer = std::move(slot(id).buffer);
  if (!plan_->uses[id].is_away) recycle(std::move(buffer));
}

// Another reference is another value's, or the caller's, or one that a user's op has kept.
void Replay::recycle(Ref<runtime::Buffer> buffer) {
  if (buffer && buffer->references() == 1) spare_.push_back(std::move(buffer));
}

void Replay::deliver(Location value, std::size_t number, std::span<Location> results) const {
  if (number < first_placed_) {
    results[number] = std::move(value);
  } else if (value.data != results[number].data) {
    copy_within(device_, results[number].data, value.data, plan_->results[number].bytes);
  }
}

void Replay::place(NodeId id, Location location) {
  Slot& own = slot(id);
  own.buffer = std::move(location.buffer);
  own.data = location.data;
  own.offset = location.offset;
}

}  // namespace frit::fusion
