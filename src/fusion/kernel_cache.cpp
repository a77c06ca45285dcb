#include "fusion/kernel_cache.hpp"

#include "ir/passes/passes.hpp"
#include "runtime/cache.hpp"
#include "runtime/counters.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {
namespace {

constexpr std::size_t kKernelCacheWords = std::size_t{1} << 19;  // Some thousands of kernels.
constexpr std::size_t kCostCacheWords = std::size_t{1} << 16;

using lang::Value;
using math::Element;

/// An operation without a formula, as one instruction for each part of the element.
Element trace_parts(const Operation& whole, const std::vector<Element>& operands) {
  const DType dtype = whole.type;
  const bool as_bits = is_half(dtype) && is_access(whole.op);
  const auto trace_part = [&](std::size_t part) {
    ir::Instruction instruction{.op = whole.op,
                                .type = as_bits ? uint16 : ir_dtype_of(dtype),
                                .immediate = whole.immediate};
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

}  // namespace

Key words_of(const KernelKey& kernel, const runtime::Device& device) {
  const ir::Space& space = kernel.space;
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
  for (const auto& [op, type, operands, immediate, formula] : kernel.operations) {
    key.insert(key.end(), {operands.size() << 16 | to_bits(op) << 8 | to_bits(type), immediate,
                           reinterpret_cast<std::uintptr_t>(formula)});
    key.insert(key.end(), operands.begin(), operands.end());
  }
  return key;
}

ir::Program trace_body(const std::vector<Operation>& operations) {
  ir::Program body;
  const lang::Tracing tracing(body);
  std::vector<Element> results;
  for (const Operation& each : operations) {
    std::vector<Element> operands;
    for (const ir::Id id : each.operands) operands.push_back(results[id]);
    results.push_back(each.formula != nullptr ? each.formula->trace(operands, each.type)
                                              : trace_parts(each, operands));
  }
  ir::verify(body, ir::Stage::kBody);
  return ir::simplify(body);
}

std::shared_ptr<const CachedKernel> prepared(const KernelKey& key, runtime::Device& device) {
  static auto* const cache = new runtime::Cache<const CachedKernel>(kKernelCacheWords);
  return cache->get(words_of(key, device), [&] {
    const runtime::Doing compiling(runtime::Activity::kCompiling);
    ++runtime::counters().compilations;
    return std::make_shared<CachedKernel>(
        CachedKernel{key, device.prepare({key.space, trace_body(key.operations)})});
  });
}

int cost_of(const graph::Formula& formula, const std::vector<DType>& operands, DType result) {
  static auto* const cache = new runtime::Cache<int>(kCostCacheWords);
  Key key{reinterpret_cast<std::uintptr_t>(&formula), to_bits(result)};
  for (const DType dtype : operands) key.push_back(to_bits(dtype));
  return *cache->get(key, [&] {
    std::vector<Operation> operations;
    Operation apply{.type = result, .formula = &formula};
    for (const DType dtype : operands) {
      apply.operands.push_back(static_cast<ir::Id>(operations.size()));
      operations.push_back({ir::Op::kArgument, dtype, {}, 2 * operations.size()});
    }
    const auto applied = static_cast<ir::Id>(operations.size());
    operations.insert(operations.end(), {apply, {ir::Op::kOutput, result, {applied}}});
    return std::make_shared<int>(ir::cost_of(trace_body(operations)) -
                                 traits(ir::Op::kOutput).cost);
  });
}

}  // namespace frit::fusion
