#include "fusion/executor.hpp"

#include <algorithm>
#include <utility>

#include "fusion/describe.hpp"
#include "fusion/in_place.hpp"
#include "fusion/strips.hpp"
#include "runtime/fork.hpp"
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
    run(step);
    for (const Alias& alias : step.aliases) commit_alias(alias);
    for (const NodeId id : step.releases) slot(id).buffer = {};
  }
  if (latest != nullptr) latest->flush();
}

[[gnu::always_inline]] inline void Executor::run(const Step& step) {
  std::span<const BoundLaunch> launches = step.launches;
  std::optional<InPlace> in_place;
  if (step.base != kNoNode)
    in_place.emplace(*slot(step.outputs[0].node).node, *slot(step.base).buffer);
  const bool takes_base = in_place && in_place->is_granted();
  if (takes_base) launches = launches.subspan(1);
  for (const Step::Output& output : step.outputs) {
    Slot& target = slot(output.node);
    target.buffer = takes_base ? slot(step.base).buffer
                               : Ref<runtime::Buffer>::make(step.device->allocator(), output.bytes);
    target.data = target.buffer->data();
    target.offset = 0;
  }
  if (step.strips) {
    run_together(step);
  } else {
    for (const BoundLaunch& launch : launches) {
      const bool is_part = step.kind == Kind::kOverwrite && &launch == &launches.back();
      is_part ? write_part(launch, slot(step.outputs[0].node)) : run(launch, *step.device);
    }
    if (step.call) run_call(step);
    if (step.kind == Kind::kMatmul) ++runtime::counters().matmuls;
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

void Executor::run(const BoundLaunch& launch, runtime::Device& device) {
  arguments_ = launch.arguments;
  fill_in(launch, arguments_.data());
  runtime::as_launch(
      device, [&] { return work_of(launch); },
      [&] {
        launch.matmul ? multiply(device, *launch.matmul, arguments_)
                      : launch.kernel->executable->launch(arguments_);
      });
}

void Executor::write_part(const BoundLaunch& launch, Slot& target) {
  const graph::Node& node = *target.node;
  target.data += node.layout->offset * element_bytes(node.dtype);
  run(launch, node.device);
  target.data = target.buffer->data();
}

void Executor::run_together(const Step& step) {
  arguments_.clear();
  for (const NodeId id : step.strips->scratch_nodes) slot(id).data = nullptr;
  for (const BoundLaunch& launch : step.launches)
    fill_in(launch, &*arguments_.insert(arguments_.end(), launch.arguments.begin(),
                                        launch.arguments.end()));
  runtime::as_launch(
      *step.device, [&] { return work_in_strips(step); }, [&] { run_in_strips(step, arguments_); });
  runtime::counters().launches += std::ssize(step.launches) - 1;
  runtime::counters().matmuls += std::ranges::count_if(
      step.launches, [](const BoundLaunch& each) { return each.matmul.has_value(); });
}

void Executor::run_call(const Step& step) {
  const Call& call = *step.call;
  SmallVector<const std::byte*, 3> inputs;
  SmallVector<const Strides*, 3> strides;
  SmallVector<std::byte*, 3> outputs;
  SmallVector<std::int64_t, 2> numbers;
  for (const auto& [device, type, access] : call.inputs) {
    inputs.push_back(slot(access.node).data + access.layout.offset * element_bytes(type.dtype));
    strides.push_back(&access.layout.strides);
  }
  for (const NodeId id : call.numbers)
    numbers.push_back(from_bits<std::int64_t>(slot(id).value[0]));
  for (const Step::Output& output : step.outputs) outputs.push_back(slot(output.node).data);
  if (step.kind == Kind::kTransfer) {
    return runtime::copy(*step.device, outputs[0], *call.inputs[0].device, inputs[0],
                         step.outputs[0].bytes);
  }
  const graph::Primitive& primitive = *slot(call.node).node->primitive;
  if (!call.implementation && !primitive.traits.is_launch) {
    const runtime::AllowForks while_users_code_runs;
    return run_primitive(step);
  }
  runtime::as_launch(
      *step.device,
      [&] { return work_of(step, primitive, slot(step.outputs[0].node).node->shape); },
      [&] {
        call.implementation ? call.implementation->run({inputs, outputs, strides, numbers})
                            : run_primitive(step);
      });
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
    outputs.push_back(
        graph::make_buffer(*step.device, target.node->dtype, target.node->shape, {target.buffer}));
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
