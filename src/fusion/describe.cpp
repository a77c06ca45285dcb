#include "fusion/describe.hpp"

#include <algorithm>
#include <map>

namespace frit::fusion {
namespace {

using ir::Op;

Shape words(const Launch& launch, std::size_t first, std::size_t count) {
  const auto begin = launch.arguments.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, begin + static_cast<std::ptrdiff_t>(count)};
}

std::string heading(const Launch& launch) {
  if (launch.product) {
    const runtime::Matmul& product = *launch.product;
    return fmt::format(
        "matrix product, {} x {} x {}{}", product.rows, product.depth, product.columns,
        product.batch.empty() ? "" : fmt::format(", in a batch of {}", product.batch));
  }
  const auto& [space, operations] = launch.kernel->recipe;
  const Shape kept = words(launch, 0, space.kept_rank);
  if (space.reduced_rank == 0) return fmt::format("element-wise kernel over {}", kept);
  const bool in_order = std::ranges::any_of(
      operations, [](const Operation& each) { return needs_order(each.instruction.op); });
  return fmt::format("row kernel over {}, {} {}", kept, in_order ? "in order along" : "reducing",
                     words(launch, space.kept_rank, space.reduced_rank));
}

std::string name_of(const Operation& operation) {
  const auto& [instruction, formula] = operation;
  std::string name(formula != nullptr ? formula->name() : traits(instruction.op).name);
  if (instruction.op != Op::kReduce) return name;
  return fmt::format("{}_{}", name, traits(static_cast<Op>(instruction.immediate)).name);
}

class Describer {
 public:
  Describer(const Plan& plan, const Request& request) : plan_(plan), request_(request) {
    for (const Plan::Input& input : plan.inputs) name(input.item, "input");
  }

  std::string run() {
    std::string text;
    int number = 0;
    for (const Step& step : plan_.steps) {
      for (const Step::Output& output : step.outputs) name(output.item, "result");
      if (step.strips) {
        for (const ItemId item : step.strips->scratch_items) name(item, "scratch");
        text += fmt::format("steps {} to {} run together, in {} strips\n", number + 1,
                            number + std::ssize(step.launches), step.strips->count());
      }
      const std::string place = step.device->is_host() ? "" : " on " + step.device->name;
      if (step.kind == graph::Kind::kTransfer)
        text += fmt::format("step {}: {}", ++number, transfer(step));
      if (step.kind == graph::Kind::kCall)
        text += fmt::format("step {}{}: {}", ++number, place, call(step));
      for (const Launch& launch : step.launches) {
        const bool may_be_spared = step.base != kNoItem && &launch == step.launches.data();
        text +=
            fmt::format("step {}{}{}: {}\n{}", ++number, place,
                        may_be_spared ? ", unless its input can be changed in place" : "",
                        heading(launch), launch.product ? library_call(launch) : kernel(launch));
      }
    }
    return text.empty() ? "nothing to run\n" : text;
  }

 private:
  void name(ItemId item, std::string_view role) {
    names_[item] = fmt::format("{}{}", role, counts_[role]++);
  }

  std::string transfer(const Step& step) const {
    return fmt::format("transfer of {} bytes from {} to {}\n  {} = {}\n", step.outputs[0].bytes,
                       step.sources[0].device->name, step.device->name,
                       names_.at(step.outputs[0].item), names_.at(step.sources[0].item));
  }

  std::string call(const Step& step) const {
    const ItemId result = step.outputs[0].item;
    std::string inputs;
    for (const Step::Source& source : step.sources)
      inputs += (inputs.empty() ? "" : ", ") + names_.at(source.item);
    return fmt::format("{}\n  {} from {}\n", request_.walk[result].node->routine->describe(),
                       names_.at(result), inputs);
  }

  std::string library_call(const Launch& launch) const {
    return fmt::format("  {} = {} @ {}\n", names_.at(launch.addresses[2].item),
                       names_.at(launch.addresses[0].item), names_.at(launch.addresses[1].item));
  }

  std::string kernel(const Launch& launch) const {
    std::string text;
    int number = 0;
    for (const Operation& operation : launch.kernel->recipe.operations) {
      const ir::Instruction& instruction = operation.instruction;
      if (is_output(instruction.op)) {
        text += fmt::format("  {} = v{}\n", operand(launch, instruction), instruction.operands[0]);
      } else {
        text += fmt::format("  v{}: {} = {}\n", number, instruction.type,
                            expression(launch, operation));
      }
      ++number;
    }
    return text;
  }

  std::string operand(const Launch& launch, const ir::Instruction& access) const {
    const std::size_t number = access.immediate;
    const ir::Space& space = launch.kernel->recipe.space;
    std::string_view name = "position";
    for (const Launch::Address& address : launch.addresses) {
      if (address.argument == space.base_argument(number)) name = names_.at(address.item);
    }
    const std::string shift = access.op == Op::kPrevious ? ", one step back"
                              : access.op == Op::kGather || access.op == Op::kScatter
                                  ? fmt::format(", moved by v{}", operands_of(access).back())
                                  : "";
    return fmt::format("{} with strides {}{}", name,
                       words(launch, space.stride_argument(number, 0), space.rank()), shift);
  }

  std::string expression(const Launch& launch, const Operation& operation) const {
    const auto& [instruction, formula] = operation;
    if (is_access(instruction.op) || instruction.op == Op::kPosition)
      return operand(launch, instruction);
    if (instruction.op == Op::kConstant && formula == nullptr)
      return std::to_string(instruction.immediate);
    if (instruction.op == Op::kArgument) {
      const graph::Node& constant = *request_.walk[launch.values[instruction.immediate].item].node;
      return with_type(ir_dtype_of(constant.dtype), [&]<typename T>(T) {
        const std::string imag = is_complex(constant.dtype)
                                     ? fmt::format(" + {}j", from_bits<T>(constant.value[1]))
                                     : "";
        return fmt::format("scalar {}{}", from_bits<T>(constant.value[0]), imag);
      });
    }
    std::string text = name_of(operation);
    std::string_view separator = "(";
    for (const ir::Id id : instruction.operands) {
      if (id != ir::kNone) text += fmt::format("{}v{}", std::exchange(separator, ", "), id);
    }
    return text + ")";
  }

  const Plan& plan_;
  const Request& request_;
  std::map<ItemId, std::string> names_;
  std::map<std::string_view, int> counts_;
};

}  // namespace

std::string describe(const Plan& plan, const Request& request) {
  return Describer(plan, request).run();
}

runtime::Work work_of(const Launch& launch) {
  runtime::Work work{heading(launch), {}, launch.bytes};
  if (launch.product) {
    work.ops = {"matmul"};
    return work;
  }
  for (const Operation& each : launch.kernel->recipe.operations) {
    const Op op = each.instruction.op;
    if (each.formula != nullptr || is_reduction(op) || op == Op::kGather || op == Op::kScatter)
      work.ops.push_back(op == Op::kContract ? "matmul" : name_of(each));
  }
  if (work.ops.empty()) work.ops = {"copy"};
  return work;
}

runtime::Work work_in_strips(const Step& step) {
  runtime::Work work{fmt::format("{} strips of: ", step.strips->count()), {}, 0};
  for (std::size_t i = 0; i < step.launches.size(); ++i) {
    const runtime::Work own = work_of(step.launches[i]);
    work.name += (i == 0 ? "" : "; ") + own.name;
    work.ops.insert(work.ops.end(), own.ops.begin(), own.ops.end());
    work.bytes += own.bytes;
  }
  work.bytes -= step.strips->spared_bytes;
  return work;
}

}  // namespace frit::fusion
