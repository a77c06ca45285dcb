#include "fusion/recipe.hpp"

#include "ir/passes/passes.hpp"
#include "runtime/cache.hpp"
#include "runtime/counters.hpp"

namespace frit::fusion {
namespace {

constexpr std::size_t kKernelCacheWords = std::size_t{1} << 19;  // Some thousands of kernels.
constexpr std::size_t kCostCacheWords = std::size_t{1} << 16;

Key key_of(const Recipe& recipe, const runtime::Device& device) {
  const ir::Space& space = recipe.space;
  Key key{device.serial,
          space.kept_rank,
          space.reduced_rank,
          space.lane_axis,
          to_bits(space.long_rows) << 1 | to_bits(space.interleaved_rows),
          space.operands.size(),
          space.scalars};
  for (const std::vector<ir::Stride>& strides : space.operands) {
    for (const ir::Stride stride : strides) key.push_back(to_bits(stride));
  }
  for (const auto& [instruction, formula] : recipe.operations) {
    const auto [a, b, c, d] = instruction.operands;
    key.insert(key.end(), {to_bits(instruction.op) << 8 | to_bits(instruction.type),
                           to_bits(a) << 32 | to_bits(b), to_bits(c) << 32 | to_bits(d),
                           instruction.immediate, reinterpret_cast<std::uintptr_t>(formula)});
  }
  return key;
}

using lang::Value;
using math::Element;

/// An operation without a formula, as one instruction for each part of the element.
Element trace_parts(const ir::Instruction& whole, const std::vector<Element>& operands) {
  const DType dtype = whole.type;
  const bool as_bits = is_half(dtype) && is_access(whole.op);
  const auto trace_part = [&](std::size_t part) {
    ir::Instruction instruction = whole;
    instruction.type = as_bits ? uint16 : ir_dtype_of(dtype);
    if (is_access(whole.op) || whole.op == ir::Op::kArgument) instruction.immediate += part;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto& [own_dtype, re, im] = operands[i];
      const Value value = part == 1 && is_complex(own_dtype) ? im : re;
      instruction.operands[i] =
          (as_bits && is_half(own_dtype) ? math::bits_of_half(value, dtype) : value).id();
    }
    return Value::of(lang::Tracing::builder().append(instruction));
  };
  if (is_complex(dtype)) return {dtype, trace_part(0), trace_part(1)};
  const Value value = trace_part(0);
  return {dtype, as_bits && !is_output(whole.op) ? math::from_half_bits(value, dtype) : value};
}

ir::Program trace(const std::vector<Operation>& operations) {
  ir::Program body;
  const lang::Tracing tracing(body);
  std::vector<Element> results;
  for (const auto& [instruction, formula] : operations) {
    std::vector<Element> operands;
    for (const ir::Id operand : instruction.operands) {
      if (operand != ir::kNone) operands.push_back(results[static_cast<std::size_t>(operand)]);
    }
    results.push_back(formula != nullptr ? formula->trace(operands, instruction.type)
                                         : trace_parts(instruction, operands));
  }
  ir::verify(body, ir::Stage::kBody);
  return ir::simplify(body);
}

}  // namespace

std::shared_ptr<const Kernel> prepared(const Recipe& recipe, runtime::Device& device) {
  static auto* const cache = new runtime::Cache<const Kernel>(kKernelCacheWords);
  return cache->get(key_of(recipe, device), [&] {
    ++runtime::counters().compilations;
    return std::make_shared<Kernel>(
        Kernel{recipe, device.prepare({recipe.space, trace(recipe.operations)})});
  });
}

int cost_of(const graph::Formula& formula, const std::vector<DType>& operands, DType result) {
  static auto* const cache = new runtime::Cache<int>(kCostCacheWords);
  Key key{reinterpret_cast<std::uintptr_t>(&formula), to_bits(result)};
  for (const DType dtype : operands) key.push_back(to_bits(dtype));
  return *cache->get(key, [&] {
    std::vector<Operation> operations;
    Operation apply{{.type = result}, &formula};
    for (const DType dtype : operands) {
      apply.instruction.operands[operations.size()] = static_cast<ir::Id>(operations.size());
      operations.push_back(
          {{.op = ir::Op::kArgument, .type = dtype, .immediate = 2 * operations.size()}});
    }
    ir::Instruction output{.op = ir::Op::kOutput, .type = result};
    output.operands[0] = static_cast<ir::Id>(operations.size());
    operations.insert(operations.end(), {apply, {output}});
    return std::make_shared<int>(ir::cost_of(trace(operations)) - traits(ir::Op::kOutput).cost);
  });
}

}  // namespace frit::fusion
