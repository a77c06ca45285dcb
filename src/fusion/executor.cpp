#include "fusion/executor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "fusion/describe.hpp"
#include "fusion/epilogue.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {

using graph::Kind;

void Executor::bind(const Plan& plan, const graph::Walk& walk) {
  if (plan.slots > std::ssize(slots_)) slots_.resize(static_cast<std::size_t>(plan.slots));
  for (const auto& [id, origin] : plan.buffers) {
    const graph::Node& node = node_at(origin, plan, walk);
    Slot& input = slot(id);
    input.buffer = node.storage().buffer;
    input.offset = node.storage().offset;
    input.data = node.data();
  }
  for (const auto& [id, origin] : plan.constants)
    slot(id).value = node_at(origin, plan, walk).value;
  for (const auto& [id, origin] : plan.offsets)
    slot(id).value[0] = to_bits(node_at(origin, plan, walk).layout->offset);
  for (const auto& [id, origin] : plan.nodes) slot(id).node = Ref(&node_at(origin, plan, walk));
}

void Executor::run(const Plan& plan, void (*between_steps)()) {
  runtime::Device* latest = nullptr;
  for (const Step& step : plan.steps) {
    if (&step != plan.steps.data()) {
      const runtime::AllowForks pause;
      if (between_steps != nullptr) between_steps();
    }
    if (step.device != nullptr && step.device != latest) {
      if (latest != nullptr) latest->flush();
      latest = step.device;
    }
    // Other threads wait for an update in place, and it may be unable to start again.
    const runtime::Interruptible checks(step.base == kNoNode ? between_steps : nullptr);
    run(step);
    for (const Alias& alias : step.aliases) commit_alias(alias);
    for (const NodeId id : step.releases) slot(id).buffer = {};
  }
  if (latest != nullptr) latest->flush();
}

[[gnu::always_inline]] inline void Executor::run(const Step& step) {
  std::optional<InPlace> in_place;
  const bool takes_base = step.base != kNoNode && may_take_base(step, in_place);
  if (takes_base) ++slot(step.base).buffer->version;
  for (const Step::Output& output : step.outputs) {
    Slot& target = slot(output.node);
    target.buffer = takes_base ? slot(step.base).buffer
                               : Ref<runtime::Buffer>::make(step.device->allocator(), output.bytes);
    target.data = target.buffer->data();
    target.offset = 0;
  }
  assigned_ = 0;
  try {
    launch(step, takes_base);
  } catch (...) {
    if (takes_base && assigned_ > 0) in_place->commit_all_but(step.assignments.size() - assigned_);
    throw;
  }
  for (const Step::Output& output : step.outputs) {
    Slot& target = slot(output.node);
    const Ref<graph::Node> node = std::move(target.node);
    Ref<runtime::Buffer> buffer = output.is_final ? std::move(target.buffer) : target.buffer;
    if (output.commits) node->commit({std::move(buffer)});
  }
  // It comes after its destinations, so that a computed primitive has only computed ones.
  if (step.kind == Kind::kPrimitive) {
    const Ref<graph::Node> call = std::move(slot(step.call->node).node);
    if (step.call->commits) call->commit(graph::Storage::none());
  }
}

bool Executor::may_take_base(const Step& step, std::optional<InPlace>& in_place) {
  if (!can_assign_in_place(step)) return false;
  runtime::Buffer& memory = *slot(step.base).buffer;
  const auto last_uses = std::ranges::count_if(
      step.releases, [&](NodeId id) { return slot(id).buffer.get() == &memory; });
  if (step.kind == Kind::kScatter && last_uses > 1) return false;  // It reads a slice of its base.
  return in_place.emplace(*slot(step.outputs[0].node).node, memory, last_uses, readers_)
      .is_granted();
}

void Executor::launch(const Step& step, bool takes_base) {
  if (step.epilogue) return run_with_epilogue(step);
  if (!step.assignments.empty()) return run_assignments(step, takes_base);
  if (step.is_batch) return run_batch(step);
  if (step.kind == Kind::kScatter || step.kind == Kind::kPrimitive) {
    for (const BoundLaunch& launch : std::span(step.launches).subspan(takes_base ? step.copies : 0))
      run_as_one({&launch, 1}, *step.device);
  } else if (step.device != nullptr) {  // A step that only commits views has none.
    run_as_one(step.launches, *step.device);
  }
  if (step.call) run_call(step);
  if (step.kind == Kind::kMatmul) ++runtime::counters().matmuls;
}

void Executor::run_as_one(std::span<const BoundLaunch> launches, runtime::Device& device) {
  if (launches.empty()) return;
  runtime::as_launch(
      device, [&] { return work_of(launches); },
      [&] {
        for (const BoundLaunch& launch : launches) {
          if (!launch.matmul) {
            submit(launch, *launch.kernel);
            continue;
          }
          std::array<Bits, 3> addresses{};
          fill_in(launch, addresses.data());
          multiply(device, *launch.matmul, addresses);
        }
      });
}

void Executor::submit(const BoundLaunch& launch, const CachedKernel& kernel) {
  arguments_ = launch.arguments;
  fill_in(launch, arguments_.data());
  kernel.executable->launch(arguments_);
}

void Executor::gather_arguments(const Step& step) {
  arguments_.clear();
  for (const BoundLaunch& launch : step.launches)
    fill_in(launch, &*arguments_.insert(arguments_.end(), launch.arguments.begin(),
                                        launch.arguments.end()));
}

void Executor::run_batch(const Step& step) {
  gather_arguments(step);
  runtime::as_launch(
      *step.device, [&] { return work_of(step.launches); },
      [&] { step.launches[0].kernel->executable->launch_batch(arguments_, step.launches.size()); });
}

void Executor::run_with_epilogue(const Step& step) {
  for (const NodeId id : step.epilogue->scratch_nodes) slot(id).data = nullptr;
  if (step.epilogue->is_in_place)
    slot(step.epilogue->product).data = slot(step.epilogue->output).data;
  gather_arguments(step);
  const std::span<const Bits> all = arguments_;
  const std::span<const Bits> own = all.subspan(step.call ? 0 : step.launches[0].arguments.size());
  const auto finish = [&](const runtime::FinishedTile& tile) { run_epilogue(step, own, tile); };
  const NodeId output = step.epilogue->output;
  const runtime::Epilogue epilogue{finish, step.epilogue->needs_whole_rows,
                                   output == kNoNode ? nullptr : slot(output).data,
                                   step.epilogue->output_pitch};
  runtime::as_launch(
      *step.device,
      [&] {
        return work_with_epilogue(step, step.call ? slot(step.call->node).node.get() : nullptr);
      },
      [&] {
        step.call ? run_implementation(step, &epilogue)
                  : multiply(*step.device, *step.launches[0].matmul, all, &epilogue);
      });
  runtime::counters().matmuls += std::ranges::count_if(
      step.launches, [](const BoundLaunch& each) { return each.matmul.has_value(); });
}

void Executor::run_call(const Step& step) {
  const Call& call = *step.call;
  if (step.kind == Kind::kTransfer) {
    return runtime::copy(*step.device, slot(step.outputs[0].node).data, *call.inputs[0].device,
                         address_of(call.inputs[0]), step.outputs[0].bytes);
  }
  const graph::Primitive& primitive = *slot(call.node).node->primitive;
  if (!call.implementation && !primitive.traits.is_launch) {
    const runtime::AllowForks while_users_code_runs;
    return run_primitive(step);
  }
  runtime::as_launch(
      *step.device,
      [&] { return work_of(step, primitive, slot(step.outputs[0].node).node->shape); },
      [&] { call.implementation ? run_implementation(step, nullptr) : run_primitive(step); });
}

const std::byte* Executor::address_of(const Call::Input& input) {
  return slot(input.access.node).data +
         input.access.layout.offset * element_bytes(input.type.dtype);
}

void Executor::run_implementation(const Step& step, const runtime::Epilogue* epilogue) {
  constexpr std::size_t kFew = 8;
  SmallVector<const std::byte*, kFew> inputs;
  SmallVector<const Strides*, kFew> strides;
  SmallVector<DType, kFew> dtypes;
  SmallVector<runtime::Buffer*, kFew> buffers;
  SmallVector<std::byte*, kFew> outputs;
  SmallVector<std::int64_t, kFew> numbers;
  for (const Call::Input& input : step.call->inputs) {
    inputs.push_back(address_of(input));
    strides.push_back(&input.access.layout.strides);
    dtypes.push_back(input.type.dtype);
    buffers.push_back(slot(input.access.node).buffer.get());
  }
  for (const NodeId id : step.call->numbers)
    numbers.push_back(from_bits<std::int64_t>(slot(id).value[0]));
  if (epilogue != nullptr) {
    outputs.push_back(slot(step.epilogue->product).data);
  } else {
    for (const Step::Output& output : step.outputs) outputs.push_back(slot(output.node).data);
  }
  step.call->implementation->run({inputs, outputs, strides, dtypes, buffers, numbers, epilogue});
}

void Executor::run_primitive(const Step& step) {
  graph::Nodes inputs, outputs;
  for (const auto& [device, type, access] : step.call->inputs) {
    const Slot& base = slot(access.node);
    const Layout layout{access.layout.strides, base.offset + access.layout.offset};
    inputs.push_back(graph::make_buffer(*device, type.dtype, type.shape,
                                        graph::Storage::of(base.buffer, type.shape, layout)));
  }
  for (const Step::Output& output : step.outputs) {
    const Slot& target = slot(output.node);
    outputs.push_back(graph::make_buffer(*step.device, target.node->dtype, target.node->shape,
                                         {target.buffer, target.offset}));
  }
  slot(step.call->node).node->primitive->execute(inputs, outputs);
}

void Executor::commit_alias(const Alias& alias) {
  const Slot& base = slot(alias.access.node);
  const Ref<graph::Node> node = std::move(slot(alias.view).node);
  const Layout layout{alias.access.layout.strides, base.offset + alias.access.layout.offset};
  node->commit(
      graph::storage_for_view(node->device, node->dtype, node->shape, base.buffer, layout));
}

inline void Executor::fill_in(const BoundLaunch& launch, Bits* arguments) {
  for (const auto& [argument, node, offset] : launch.addresses)
    arguments[argument] = to_bits(slot(node).data) + to_bits(offset);
  for (const auto& [argument, node, part] : launch.values)
    arguments[argument] = slot(node).value[part];
}

}  // namespace frit::fusion
