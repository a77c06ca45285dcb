#include "kernel/recorded.hpp"

#include <algorithm>

#include "ir/core/threads.hpp"
#include "ir/passes/divergence.hpp"
#include "kernel/trace.hpp"
#include "ops/shared.hpp"
#include "runtime/cache.hpp"
#include "runtime/timeline.hpp"

namespace frit::kernel {
namespace {

using ir::Op;

constexpr std::size_t kExecutableCacheWords = std::size_t{1} << 19;

std::size_t words_of(const ParameterType& parameter) {
  return parameter.kind == ParameterKind::kConstant ? 0 : 1 + parameter.rank;
}

Grid declare_grid(Trace& trace, const KernelOptions& options, const ir::GridKernel& kernel) {
  ir::Builder& builder = trace.builder();
  Grid grid{
      .rank = kernel.rank, .workgroup = options.workgroup, .checks_bounds = options.check_bounds};
  for (std::size_t axis = 0; axis < kernel.rank; ++axis)
    grid.indices.push_back(builder.emit(Op::kIndex, int64, {}, axis));
  // These must be in scope wherever they turn out to be needed. The others are dropped.
  for (const DType dtype : all_dtypes()) {
    if (ir_dtype_of(dtype) != dtype) continue;
    grid.scratch[dtype] = ir::emit_array(builder, Op::kSharedArray, dtype,
                                         static_cast<int>(element_count(options.workgroup)));
  }
  grid.faults = builder.emit(Op::kBuffer, int64, {}, kernel.arguments - 1);
  return grid;
}

detail::Parameter declare(Trace& trace, const ParameterType& type, std::string name,
                          std::size_t number, std::size_t argument) {
  ir::Builder& builder = trace.builder();
  if (type.kind == ParameterKind::kConstant) return type.constant;
  if (type.kind == ParameterKind::kScalar)
    return trace.weak_value_of(builder.emit(Op::kArgument, type.dtype, {}, argument));
  TracedArray storage{.kind = type.kind == ParameterKind::kOutput ? TracedArray::Kind::kOutput
                                                                  : TracedArray::Kind::kInput,
                      .name = std::move(name),
                      .dtype = type.dtype,
                      .elements = {builder.emit(Op::kBuffer, stored_as(type.dtype), {}, argument)},
                      .extents = {},
                      .block = trace.block().serial,
                      .number = number};
  for (std::size_t axis = 0; axis < type.rank; ++axis)
    storage.extents.push_back(builder.emit(Op::kArgument, int64, {}, argument + 1 + axis));
  Array array(std::make_shared<TracedArray>(std::move(storage)));
  if (type.kind == ParameterKind::kLoaded) return array[Position(std::span<const Operand>())];
  return array;
}

/// Along an axis on which a workgroup has one thread, its threads have one index.
void check_barriers(const Trace& trace, const ir::GridKernel& kernel) {
  const ir::Program& program = kernel.program;
  if (kernel.workgroup.empty()) return;
  ir::PerInstruction<std::optional<bool>> given(program);
  for (ir::Id id = 0; id < program.size(); ++id) {
    const std::size_t axis = program[id].immediate;
    if (program[id].op == Op::kIndex)
      given[id] = kernel.workgroup[axis] > 1 || axis + 1 == kernel.rank;
  }
  const ir::Divergence divergence(program, given);
  const ir::PerInstruction<ir::Id> enclosing = find_enclosing_blocks(program);
  for (ir::Id id = 0; id < program.size(); ++id) {
    if (program[id].op != Op::kBarrier) continue;
    for (ir::Id block = enclosing[id]; block != ir::kNone; block = enclosing[block]) {
      if (!divergence.varies[block]) continue;
      trace.reject<ValueError>(
          "a barrier or a workgroup reduction is in a {} that depends on the thread, so some "
          "threads might never reach it. Move it out, and keep only the loads and stores under the "
          "condition.",
          program[block].op == Op::kIf ? "branch" : "loop");
    }
  }
}

}  // namespace

std::string parameter_name(const KernelOptions& options, std::size_t number) {
  return number < options.names.size() ? options.names[number] : fmt::format("argument {}", number);
}

Recorded::Recorded(const std::string& name, const detail::Body& body, const KernelOptions& options,
                   const Signature& signature)
    : name_(name),
      signature_(signature),
      kernel_{{}, signature.grid_rank, options.workgroup, signature.grid_rank + 1} {
  for (const ParameterType& each : signature.parameters) kernel_.arguments += words_of(each);
  Trace trace(name, Trace::Mode::kBranching, signature.scalar_float);
  trace.set_grid(declare_grid(trace, options, kernel_));
  std::vector<detail::Parameter> parameters;
  std::size_t argument = kernel_.rank;
  for (const ParameterType& each : signature.parameters) {
    const std::size_t number = parameters.size();
    parameters.push_back(declare(trace, each, parameter_name(options, number), number, argument));
    argument += words_of(each);
  }
  body.function(parameters);
  kernel_.program = trace.finish();
  check_barriers(trace, kernel_);
  const Grid& grid = trace.grid(name);
  sites_ = grid.sites;
  fills_ = trace.block().fills;
  std::erase_if(fills_,
                [&](const Filling& each) { return grid.read_outputs.contains(each.first); });
}

runtime::Executable& Recorded::executable_for(runtime::Device& device) {
  static auto* const cache = new runtime::Cache<runtime::Executable>(kExecutableCacheWords);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<runtime::Executable>& executable = executables_[&device];
  if (executable != nullptr) return *executable;
  if (uses_float64(kernel_.program)) ops::check_holds(name_, device, float64);
  Key key{device.serial, kernel_.rank, kernel_.arguments, kernel_.workgroup.size()};
  key.insert(key.end(), kernel_.workgroup.begin(), kernel_.workgroup.end());
  append(key, kernel_.program);
  executable = cache->get(key, [&] {
    ++runtime::counters().compilations;
    return device.prepare(kernel_);
  });
  return *executable;
}

bool Recorded::is_overwritten(std::size_t parameter, const Shape& shape, const Shape& grid) const {
  if (shape == grid) return fills_.contains({parameter, 0});
  return !shape.empty() && Shape(shape.begin(), shape.end() - 1) == grid &&
         fills_.contains({parameter, shape.back()});
}

void Recorded::check_faults(const Tensor& faults) const {
  const std::vector<std::int64_t> words = faults.to_vector<std::int64_t>();
  for (std::size_t site = 0; site < sites_.size(); ++site) {
    if (words[2 * site] == 0) continue;
    fail<IndexError>("{}: index {} is out of range for {}, whose size is {}.", name_,
                     words[2 * site + 1], sites_[site], words[2 * site] - 1);
  }
}

Tensors Recorded::run(const Launch& launch, const std::vector<Operand>& arguments) {
  const runtime::HoldOffForks while_it_is_built_and_runs;
  const Shape& grid = launch.grid.value();
  runtime::Device& device = tensor::node_of(launch.outputs[0]).device;
  runtime::Executable& executable = executable_for(device);
  const Tensors inputs = computed_contiguous(Operands(arguments).tensors());
  std::vector<Bits> words(grid.begin(), grid.end());
  Tensors spare;
  auto input = inputs.begin();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ParameterType& type = signature_.parameters[i];
    if (type.kind == ParameterKind::kScalar)
      words.push_back(encode(arguments[i].scalar(), type.dtype));
    if (arguments[i].tensor() != nullptr) append_array(words, *input++, spare);
  }
  Tensors outputs;
  for (const Tensor& initial : launch.outputs) {
    outputs.push_back(writable_copy(
        initial, is_overwritten(arguments.size() + outputs.size(), initial.shape(), grid)));
    append_array(words, outputs.back(), spare);
  }
  if (element_count(grid) == 0) return outputs;
  Tensor faults;
  if (!sites_.empty()) {
    const std::vector<std::byte> zeros(2 * sites_.size() * sizeof(std::int64_t));
    faults = writable_copy(empty({2 * sites_.size()}, {int64, outputs[0].device()}), true);
    device.upload(tensor::node_of(faults).data(), zeros.data(), std::ssize(zeros));
  }
  words.push_back(faults.defined() ? to_bits(tensor::node_of(faults).data()) : 0);
  runtime::as_launch(
      device,
      [&] { return work_of(fmt::format("kernel {} over {}", name_, grid), inputs, outputs); },
      [&] { executable.launch(words); });
  if (faults.defined()) check_faults(faults);
  return outputs;
}

}  // namespace frit::kernel
