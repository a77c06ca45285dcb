#include "fusion/describe.hpp"

#include <algorithm>
#include <map>

#include "fusion/executor.hpp"

namespace frit::fusion {
namespace {

using ir::Op;

Shape words(const BoundLaunch& launch, std::size_t first, std::size_t count) {
  const auto begin = launch.arguments.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, begin + static_cast<std::ptrdiff_t>(count)};
}

std::string heading(const BoundLaunch& launch) {
  if (launch.matmul) {
    const runtime::Matmul& matmul = *launch.matmul;
    return fmt::format("matmul, {} x {} x {}{}", matmul.rows, matmul.k, matmul.columns,
                       matmul.batch.empty() ? "" : fmt::format(", in a batch of {}", matmul.batch));
  }
  const auto& [space, operations] = launch.kernel->key;
  const Shape kept = words(launch, 0, space.kept_rank);
  if (space.reduced_rank == 0) return fmt::format("element-wise kernel over {}", kept);
  const bool in_order =
      std::ranges::any_of(operations, [](const Operation& each) { return needs_order(each.op); });
  return fmt::format("row kernel over {}, {} {}", kept, in_order ? "in order along" : "reducing",
                     words(launch, space.kept_rank, space.reduced_rank));
}

std::string name_of(const Operation& operation) {
  std::string name(operation.formula != nullptr ? operation.formula->name()
                                                : traits(operation.op).name);
  if (operation.op != Op::kReduce) return name;
  return fmt::format("{}_{}", name, traits(static_cast<Op>(operation.immediate)).name);
}

std::string name_of(const graph::Primitive& primitive, const Call& call) {
  if (!call.implementation || call.implementation->library.empty()) return primitive.name();
  return fmt::format("{} by {}", primitive.name(), call.implementation->library);
}

class Describer {
 public:
  Describer(const Plan& plan, const graph::Walk& walk) : plan_(plan) {
    for (const Plan::Binding& input : plan.buffers) name(input.slot, "input");
    for (const auto* bindings : {&plan.constants, &plan.nodes}) {
      for (const auto& [slot, origin] : *bindings) nodes_[slot] = &node_at(origin, plan, walk);
    }
  }

  std::string run() {
    std::string text;
    int number = 0;
    for (const Step& step : plan_.steps) {
      if (step.outputs.empty()) continue;
      for (const Step::Output& output : step.outputs) name(output.node, "result");
      for (const Assignment& each : step.assignments)
        names_[each.node] = names_.at(step.outputs[0].node);
      if (step.epilogue) {
        for (const NodeId node : step.epilogue->scratch_nodes) name(node, "scratch");
        text += fmt::format("steps {} to {} run together, tile by tile\n", number + 1,
                            number + 1 + static_cast<int>(step.epilogue->launches));
      }
      const std::string place = step.device->is_host() ? "" : " on " + step.device->name;
      if (step.kind == graph::Kind::kTransfer)
        text += fmt::format("step {}: {}", ++number, transfer(step));
      if (step.call && step.epilogue) text += fmt::format("step {}: {}", ++number, call(step));
      for (const BoundLaunch& launch : step.launches) {
        const bool may_be_spared =
            step.base != kNoNode && &launch < step.launches.data() + step.copies;
        const auto index = static_cast<std::size_t>(&launch - step.launches.data());
        const bool goes_on = index > 0 && index != step.copies && !step.call && !step.epilogue;
        text += fmt::format("step {}{}{}{}: {}\n{}", goes_on ? number : ++number,
                            goes_on ? ", continued" : "", place,
                            may_be_spared ? ", unless its input can be changed in place" : "",
                            heading(launch), launch.matmul ? library_call(launch) : kernel(launch));
      }
      if (step.kind == graph::Kind::kPrimitive && !step.epilogue)
        text += fmt::format("step {}{}: {}", ++number, place, call(step));
    }
    return text.empty() ? "nothing to run\n" : text;
  }

 private:
  void name(NodeId node, std::string_view role) {
    names_[node] = fmt::format("{}{}", role, counts_[role]++);
  }

  std::string transfer(const Step& step) const {
    return fmt::format("transfer of {} bytes from {} to {}\n  {} = {}\n", step.outputs[0].bytes,
                       step.call->inputs[0].device->name, step.device->name,
                       names_.at(step.outputs[0].node), names_.at(step.reads[0]));
  }

  std::string call(const Step& step) const {
    std::string outputs, inputs;
    for (const Step::Output& output : step.outputs)
      outputs += (outputs.empty() ? "" : ", ") + names_.at(output.node);
    if (step.epilogue) outputs = names_.at(step.epilogue->product);
    for (const Call::Input& input : step.call->inputs)
      inputs += (inputs.empty() ? " from " : ", ") + names_.at(input.access.node);
    return fmt::format("{}\n  {}{}\n", name_of(*nodes_.at(step.call->node)->primitive, *step.call),
                       outputs, inputs);
  }

  std::string library_call(const BoundLaunch& launch) const {
    return fmt::format("  {} = {} @ {}\n", names_.at(launch.addresses[2].node),
                       names_.at(launch.addresses[0].node), names_.at(launch.addresses[1].node));
  }

  std::string kernel(const BoundLaunch& launch) const {
    std::string text;
    int number = 0;
    for (const Operation& operation : launch.kernel->key.operations) {
      if (is_output(operation.op)) {
        text += fmt::format("  {} = v{}\n", operand(launch, operation), operation.operands[0]);
      } else {
        text +=
            fmt::format("  v{}: {} = {}\n", number, operation.type, expression(launch, operation));
      }
      ++number;
    }
    return text;
  }

  std::string operand(const BoundLaunch& launch, const Operation& access) const {
    const std::size_t number = access.immediate;
    const ir::Space& space = launch.kernel->key.space;
    std::string_view name = "position";
    for (const BoundLaunch::Address& address : launch.addresses) {
      if (address.argument == space.base_argument(number)) name = names_.at(address.node);
    }
    const std::string shift = access.op == Op::kPrevious ? ", one step back"
                              : access.op == Op::kGather || access.op == Op::kScatter
                                  ? fmt::format(", moved by v{}", access.operands.back())
                                  : "";
    return fmt::format("{} with strides {}{}", name,
                       words(launch, space.stride_argument(number, 0), space.rank()), shift);
  }

  std::string expression(const BoundLaunch& launch, const Operation& operation) const {
    if (is_access(operation.op) || operation.op == Op::kPosition) return operand(launch, operation);
    if (operation.op == Op::kConstant && operation.formula == nullptr)
      return std::to_string(operation.immediate);
    if (operation.op == Op::kArgument) {
      const graph::Node& constant = *nodes_.at(launch.values[operation.immediate].node);
      return with_type(ir_dtype_of(constant.dtype), [&]<typename T>(T) {
        const std::string imag = is_complex(constant.dtype)
                                     ? fmt::format(" + {}j", from_bits<T>(constant.value[1]))
                                     : "";
        return fmt::format("scalar {}{}", from_bits<T>(constant.value[0]), imag);
      });
    }
    std::string text = name_of(operation);
    std::string_view separator = "(";
    for (const ir::Id id : operation.operands)
      text += fmt::format("{}v{}", std::exchange(separator, ", "), id);
    return text + ")";
  }

  const Plan& plan_;
  std::map<NodeId, const graph::Node*> nodes_;
  std::map<NodeId, std::string> names_;
  std::map<std::string_view, int> counts_;
};

}  // namespace

std::string describe(const Plan& plan, const graph::Walk& walk) {
  return Describer(plan, walk).run();
}

runtime::Work work_of(const BoundLaunch& launch) {
  runtime::Work work{heading(launch), {}, launch.bytes};
  if (launch.matmul) {
    work.ops = {"matmul"};
    return work;
  }
  for (const Operation& each : launch.kernel->key.operations) {
    const Op op = each.op;
    if (each.formula != nullptr || is_reduction(op) || op == Op::kGather || op == Op::kScatter)
      work.ops.push_back(op == Op::kContract ? "matmul" : name_of(each));
  }
  if (work.ops.empty()) work.ops = {"copy"};
  return work;
}

runtime::Work work_of(std::span<const BoundLaunch> launches) {
  runtime::Work work = work_of(*std::ranges::max_element(launches, {}, &BoundLaunch::bytes));
  if (launches.size() == 1) return work;
  work.name += fmt::format(" and {} more", launches.size() - 1);
  work.bytes = 0;
  for (const BoundLaunch& launch : launches) work.bytes += launch.bytes;
  return work;
}

runtime::Work work_of(const Step& call, const graph::Primitive& primitive, const Shape& output) {
  runtime::Work work{fmt::format("{}, giving {}", name_of(primitive, *call.call), output), {}, 0};
  for (const Step::Output& each : call.outputs) work.bytes += each.bytes;
  for (const auto& [device, type, access] : call.call->inputs)
    work.bytes += element_count(type.shape) * element_bytes(type.dtype);
  return work;
}

runtime::Work work_with_epilogue(const Step& step, const graph::Node* call) {
  runtime::Work work;
  if (call != nullptr) {
    const graph::Node& product = *call->destinations()[0];
    work = work_of(step, *call->primitive, product.shape);
    for (const Step::Output& each : step.outputs) work.bytes -= each.bytes;
    work.bytes += product.bytes();
  }
  for (const BoundLaunch& launch : step.launches) {
    const runtime::Work own = work_of(launch);
    work.name += (work.name.empty() ? "" : ", then ") + own.name;
    work.ops.insert(work.ops.end(), own.ops.begin(), own.ops.end());
    work.bytes += own.bytes;
  }
  work.bytes -= step.epilogue->spared_bytes;
  return work;
}

}  // namespace frit::fusion
