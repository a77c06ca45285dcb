#include "kernel/traced_kernel.hpp"

#include <mutex>

#include "ir/core/threads.hpp"
#include "ir/passes/divergence.hpp"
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
    if (program[id].op != Op::kBarrier && program[id].op != Op::kShuffle) continue;
    for (ir::Id block = enclosing[id]; block != ir::kNone; block = enclosing[block]) {
      if (!divergence.varies[block]) continue;
      trace.reject<ValueError>(
          "a barrier, a workgroup reduction or a plane's function is in a {} that depends on the "
          "thread, so some threads might never reach it. Move it out, and keep only the loads and "
          "stores under the condition.",
          program[block].op == Op::kIf ? "branch" : "loop");
    }
  }
}

}  // namespace

std::string parameter_name(const KernelOptions& options, std::size_t number) {
  return number < options.names.size() ? options.names[number] : fmt::format("argument {}", number);
}

TracedKernel::TracedKernel(const std::string& name, const detail::Body& body,
                           const KernelOptions& options, const Signature& signature)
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

runtime::Executable& TracedKernel::executable_for(runtime::Device& device) {
  static auto* const cache = new runtime::Cache<runtime::Executable>(kExecutableCacheWords);
  const runtime::HoldOffForks while_it_is_built;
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

bool TracedKernel::is_overwritten(std::size_t parameter, const Shape& shape,
                                  const Shape& grid) const {
  if (shape == grid) return fills_.contains({parameter, 0});
  return !shape.empty() && Shape(shape.begin(), shape.end() - 1) == grid &&
         fills_.contains({parameter, shape.back()});
}

void TracedKernel::launch(const Shape& grid, const Operands& numbers, const Tensors& inputs,
                          const Tensors& outputs) {
  if (element_count(grid) == 0) return;
  const runtime::HoldOffForks while_it_runs;
  runtime::Device& device = ops::device_of(outputs[0]);
  runtime::Executable& executable = executable_for(device);
  std::vector<Bits> words(grid.begin(), grid.end());
  Tensors spare;
  auto input = inputs.begin();
  auto type = signature_.parameters.begin();
  for (const Operand& each : numbers.list()) {
    if (type->kind == ParameterKind::kScalar) words.push_back(encode(each.scalar(), type->dtype));
    if (each.tensor() != nullptr) append_array(words, *input++, spare);
    ++type;
  }
  for (const Tensor& output : outputs) append_array(words, output, spare);
  std::vector<std::int64_t> faults(2 * sites_.size());
  const std::span fault_bytes = std::as_writable_bytes(std::span(faults));
  std::optional<runtime::Buffer> on_device;
  if (checks_bounds()) {
    on_device.emplace(device.allocator(), std::ssize(fault_bytes));
    device.upload(on_device->data(), fault_bytes.data(), on_device->bytes());
  }
  words.push_back(on_device ? to_bits(on_device->data()) : 0);
  runtime::as_launch(
      device,
      [&] { return work_of(fmt::format("kernel {} over {}", name_, grid), inputs, outputs); },
      [&] { executable.launch(words); });
  if (on_device) device.download(fault_bytes.data(), on_device->data(), on_device->bytes());
  for (std::size_t site = 0; site < sites_.size(); ++site) {
    if (faults[2 * site] == 0) continue;
    fail<IndexError>("{}: index {} is out of range for {}, whose size is {}.", name_,
                     faults[2 * site + 1], sites_[site], faults[2 * site] - 1);
  }
}

}  // namespace frit::kernel
