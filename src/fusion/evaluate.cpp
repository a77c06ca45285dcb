// The warm path: walk the graph, spell out its structure, find the plan, fill in addresses, launch.
// Its working memory is reused, so it allocates nothing but the results.

#include "fusion/evaluate.hpp"

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "base/borrowed.hpp"
#include "fusion/describe.hpp"
#include "fusion/in_place.hpp"
#include "fusion/plan.hpp"
#include "fusion/strips.hpp"
#include "runtime/cache.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"
#include "runtime/settings.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

constexpr std::size_t kPlanCacheWords = std::size_t{1} << 18;

struct Slot {
  Ref<runtime::Buffer> buffer;
  /// The item's first element, as an address and as a position in the buffer.
  std::byte* data = nullptr;
  std::int64_t offset = 0;
  /// The node that awaits this item's memory, or the value of a constant.
  Ref<graph::Node> node;
  Parts value{};
};

PlanOptions current_options() {
  const runtime::Settings& settings = runtime::settings();
  return {settings.fuse, settings.libraries, runtime::thread_count()};
}

/// Writes a key over the last one. A loop of one evaluation then only compares, and hashes nothing.
class KeyWriter {
 public:
  explicit KeyWriter(Key& key) : key_(key), same_(key.data()), end_(same_ + key.size()) {}

  [[gnu::always_inline]] void add(std::uint64_t word) {
    if (same_ != end_ && *same_ == word) {
      ++same_;
    } else {
      cut_off();
      key_.push_back(word);
    }
  }

  [[gnu::always_inline]] void add(const Shape& values) {
    for (const std::int64_t value : values) add(to_bits(value));
  }

  /// Returns whether the key has changed.
  bool finish() {
    if (same_ != end_) cut_off();
    return has_changed_;
  }

 private:
  [[gnu::always_inline]] void cut_off() {
    if (std::exchange(has_changed_, true)) return;
    key_.resize(static_cast<std::size_t>(same_ - key_.data()));
    end_ = same_;
  }

  Key& key_;
  const std::uint64_t *same_, *end_;
  bool has_changed_ = false;
};

/// All that `make_plan` reads: everything but addresses, the values of constants and where
/// overwrites start.
void append_structure(KeyWriter& key, const graph::Visit& visit, const Demand& demand) {
  const graph::Node& node = *visit.node;
  const Strides* strides = visit.kind == Kind::kBuffer ? node.storage().strides.get() : nullptr;
  key.add(to_bits(visit.kind) | to_bits(node.dtype) << 4 | to_bits(demand.store) << 10 |
          to_bits(strides != nullptr) << 11 | to_bits(visit.arity) << 12 |
          to_bits(demand.outlives) << 14 | node.shape.size() << 16 |
          to_bits(node.device.serial) << 24 | to_bits(visit.inputs[0]) << 32);
  if (visit.arity > 1) key.add(to_bits(visit.inputs[1]) | to_bits(visit.inputs[2]) << 32);
  key.add(node.shape);
  if (strides != nullptr) key.add(*strides);
  const auto formula = reinterpret_cast<std::uintptr_t>(node.formula);
  if (visit.kind == Kind::kMap) key.add(formula);
  if (visit.kind >= Kind::kReduce) {
    key.add(formula);
    key.add(node.axes);
    key.add(to_bits(node.combine) << 2 | to_bits(node.distinct) << 1 | to_bits(node.may_read_base));
  }
  if (visit.kind == Kind::kView || visit.kind == Kind::kOverwrite) key.add(node.layout->strides);
  if (visit.kind == Kind::kView) key.add(to_bits(node.layout->offset));
}

class Evaluator {
 public:
  void evaluate(std::span<graph::Node* const> roots, void (*between_steps)()) {
    {
      std::unique_lock lock(graph::graph_mutex());
      do {
        make_request(roots, request_);
      } while (wait_for_updates(request_.walk, lock));
      find_plan();
      take_from_graph(*plan_);
      note_work_done(request_);
    }
    for (const Step& step : plan_->steps) {
      if (&step != plan_->steps.data()) {
        const runtime::AllowForks pause;
        if (between_steps != nullptr) between_steps();
      }
      run(step);
    }
    for (const auto& [view, access] : plan_->aliases) {
      const Slot& base = slot(access.item);
      graph::Node& node = *slot(view).node;
      const Layout layout{access.layout.strides, base.offset + access.layout.offset};
      node.commit(
          graph::storage_for_view(node.device, node.dtype, node.shape, base.buffer, layout));
    }
    slots_.clear();
  }

 private:
  Slot& slot(ItemId id) { return slots_[static_cast<std::size_t>(id)]; }

  void find_plan() {
    static auto* const cache = new runtime::Cache<const Plan>(kPlanCacheWords);
    const PlanOptions options = current_options();
    KeyWriter key(key_);
    key.add(to_bits(options.threads) << 2 | to_bits(options.fuse) << 1 |
            to_bits(options.libraries));
    const Demand* demand = request_.demands.data();
    for (const graph::Visit& visit : request_.walk) append_structure(key, visit, *demand++);
    if (!key.finish()) return;
    plan_ = cache->get(key_, [&] {
      auto plan = std::make_shared<Plan>(make_plan(request_, options));
      for (Step& step : plan->steps) {
        for (Launch& launch : step.launches) {
          if (!launch.product) launch.kernel = prepared(launch.kernel->recipe, *step.device);
        }
      }
      return plan;
    });
  }

  /// Takes what the plan needs, so that other threads may change the graph while it runs.
  void take_from_graph(const Plan& plan) {
    const graph::Walk& walk = request_.walk;
    slots_.resize(static_cast<std::size_t>(plan.slots));
    for (const auto& [item, place] : plan.inputs) {
      const graph::Node& node = *walk[place].node;
      const graph::Storage& storage = node.storage();
      Slot& input = slot(item);
      input.buffer = storage.buffer;
      input.offset = storage.offset;
      input.data = node.data();
    }
    for (const Step& step : plan.steps) {
      for (const Step::Output& output : step.outputs) {
        if (output.commits) slot(output.item).node = Ref(walk[output.item].node);
      }
      for (const Launch& launch : step.launches) {
        for (const Launch::Value& value : launch.values)
          slot(value.item).value = walk[value.item].node->value;
      }
    }
    for (const Plan::Alias& alias : plan.aliases)
      slot(alias.view).node = Ref(walk[alias.view].node);
  }

  void run(const Step& step) {
    runtime::Device& device = *step.device;
    std::span<const Launch> launches = step.launches;
    std::optional<InPlace> in_place;
    if (step.base != kNoItem)
      in_place.emplace(*slot(step.outputs[0].item).node, *slot(step.base).buffer);
    const bool takes_base = in_place && in_place->is_granted();
    if (takes_base) launches = launches.subspan(1);
    for (const Step::Output& output : step.outputs) {
      Slot& target = slot(output.item);
      target.buffer = takes_base ? slot(step.base).buffer
                                 : Ref<runtime::Buffer>::make(device.allocator(), output.bytes);
      target.data = target.buffer->data();
    }
    if (step.strips) {
      run_together(step);
    } else {
      for (const Launch& launch : launches) {
        const bool is_part = step.kind == Kind::kOverwrite && &launch == &launches.back();
        is_part ? write_part(launch, slot(step.outputs[0].item)) : run(launch, device);
      }
      if (!step.sources.empty()) run_without_kernels(step);
      if (step.kind == Kind::kMatmul) ++runtime::counters().matmuls;
    }
    const bool is_last = &step == &plan_->steps.back() && plan_->aliases.empty();
    for (const Step::Output& output : step.outputs) {
      if (!output.commits) continue;
      Slot& target = slot(output.item);
      std::exchange(target.node, {})->commit({is_last ? std::move(target.buffer) : target.buffer});
    }
    for (const ItemId item : step.last_reads) slot(item).buffer = {};
  }

  void write_part(const Launch& launch, Slot& target) {
    const graph::Node& node = *target.node;
    target.data += node.layout->offset * static_cast<std::int64_t>(size_of(node.dtype));
    run(launch, node.device);
    target.data = target.buffer->data();
  }

  void run_without_kernels(const Step& step) {
    std::array<const std::byte*, graph::kMaxInputs> inputs{};
    std::ranges::transform(step.sources, inputs.begin(), [&](const Step::Source& source) {
      return slot(source.item).data + source.offset;
    });
    const Slot& target = slot(step.outputs[0].item);
    if (step.kind == Kind::kTransfer) {
      return runtime::copy(*step.device, target.data, *step.sources[0].device, inputs[0],
                           step.outputs[0].bytes);
    }
    const graph::Routine& routine = *target.node->routine;
    const auto work = [&] {
      routine.run(*step.device, std::span(inputs).first(step.sources.size()), target.data);
    };
    if (!routine.is_launch()) {
      const runtime::AllowForks while_users_code_runs;
      return work();
    }
    const auto describe = [&] {
      std::int64_t bytes = step.outputs[0].bytes;
      for (const Step::Source& source : step.sources) bytes += source.bytes;
      return runtime::Work{
          fmt::format("{}, giving {}", routine.describe(), target.node->shape), {}, bytes};
    };
    runtime::as_launch(*step.device, describe, work);
  }

  void fill_in(const Launch& launch, Bits* own) {
    for (const auto& [argument, item, offset] : launch.addresses)
      own[argument] = to_bits(slot(item).data) + to_bits(offset);
    for (const auto& [argument, item, part] : launch.values) own[argument] = slot(item).value[part];
  }

  void run(const Launch& launch, runtime::Device& device) {
    arguments_ = launch.arguments;
    fill_in(launch, arguments_.data());
    runtime::as_launch(
        device, [&] { return work_of(launch); },
        [&] {
          launch.product ? multiply(device, *launch.product, arguments_)
                         : launch.kernel->executable->launch(arguments_);
        });
  }

  void run_together(const Step& step) {
    arguments_.clear();
    for (const Launch& launch : step.launches)
      fill_in(launch, &*arguments_.insert(arguments_.end(), launch.arguments.begin(),
                                          launch.arguments.end()));
    runtime::as_launch(
        *step.device, [&] { return work_in_strips(step); },
        [&] { run_in_strips(step, arguments_); });
    runtime::counters().launches += std::ssize(step.launches) - 1;
    runtime::counters().matmuls += std::ranges::count_if(
        step.launches, [](const Launch& each) { return each.product.has_value(); });
  }

  Request request_;
  Key key_;
  std::shared_ptr<const Plan> plan_;
  std::vector<Slot> slots_;
  std::vector<Bits> arguments_;
};

/// Returns false if the heap had no room for working memory.
bool try_to_evaluate(std::span<graph::Node* const> roots, void (*between_steps)()) try {
  Borrowed<Evaluator> evaluator;
  try {
    evaluator->evaluate(roots, between_steps);
  } catch (...) {
    evaluator.discard();  // With it go its references to nodes and buffers.
    throw;
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

void evaluate(std::span<graph::Node* const> roots, runtime::Device& host, void (*between_steps)()) {
  const runtime::HoldOffForks hold;
  const runtime::StandardFloatMode mode;
  if (try_to_evaluate(roots, between_steps)) return;
  host.allocator().release_idle_blocks();
  if (!try_to_evaluate(roots, between_steps))
    fail<MemoryError>("eval: the system is out of memory.");
}

std::string explain(std::span<graph::Node* const> roots) {
  const std::lock_guard lock(graph::graph_mutex());
  Request request;
  make_request(roots, request);
  return describe(make_plan(request, current_options()), request);
}

}  // namespace frit::fusion
