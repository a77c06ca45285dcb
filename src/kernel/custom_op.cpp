#include "frit/kernel/custom_op.hpp"

#include <algorithm>

#include "frit/evaluation.hpp"
#include "frit/kernel/threads.hpp"
#include "internal/mutation.hpp"
#include "kernel/operands.hpp"
#include "kernel/trace.hpp"
#include "runtime/cache.hpp"
#include "runtime/fork.hpp"
#include "runtime/timeline.hpp"

namespace frit {
namespace {

using kernel::Tensors;
using tensor::node_of;

constexpr std::size_t kSourceCacheWords = std::size_t{1} << 18;

const std::optional<NativeSource>& source_for(const CustomOpDefinition& op, std::string_view kind) {
  static const std::optional<NativeSource> kNone;
  return kind == "cuda"     ? op.cuda
         : kind == "opencl" ? op.opencl
         : kind == "metal"  ? op.metal
                            : kNone;
}

bool is_identifier(std::string_view text) {
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

void check(const CustomOpDefinition& op) {
  if (op.name.empty()) fail<ValueError>("CustomOp: needs a name, for its errors.");
  if (!op.launch) fail<ValueError>("{}: needs a shape rule, which gives its outputs.", op.name);
  for (const std::string& name : op.names) {
    if (is_identifier(name) && std::ranges::count(op.names, name) == 1 && name != "index" &&
        name != "threads")
      continue;
    fail<ValueError>(
        "{}: \"{}\" cannot name a tensor. Use distinct identifiers of C, other than index and "
        "threads.",
        op.name, name);
  }
  for (const std::optional<NativeSource>& source : {op.cuda, op.opencl, op.metal}) {
    const std::int64_t size = source ? source->workgroup.value_or(1) : 1;
    if (size >= 1 && size <= kernel::kMaxGroupSize) continue;
    fail<ValueError>("{}: a workgroup has 1 to {} threads, not {}.", op.name, kernel::kMaxGroupSize,
                     size);
  }
}

void run_on_host(const CustomOpDefinition& op, const Tensors& inputs, const Tensors& outputs) {
  std::vector<Memory> given;
  for (const Tensor& input : inputs) given.push_back(memory_of(input));
  std::vector<OutputMemory> wanted;
  for (const Tensor& output : outputs)
    wanted.push_back(
        {node_of(output).data(), output.dtype(), output.shape(), memory_of(output).strides});
  op.cpu(given, wanted);
}

runtime::SourceKernel describe(const CustomOpDefinition& op, const NativeSource& source,
                               const Tensors& all, std::size_t inputs) {
  if (!op.names.empty() && op.names.size() != all.size()) {
    fail<ValueError>("{}: has {} names for {} inputs and {} outputs.", op.name, op.names.size(),
                     inputs, all.size() - inputs);
  }
  runtime::SourceKernel described{
      source.header, source.body, {}, static_cast<int>(source.workgroup.value_or(0))};
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string name = !op.names.empty() ? op.names[i]
                             : i < inputs      ? fmt::format("in{}", i)
                                               : fmt::format("out{}", i - inputs);
    // A complex element is two of its parts.
    described.parameters.push_back(
        {name, kernel::stored_as(real_of(all[i].dtype())), all[i].shape().size(), i >= inputs});
  }
  return described;
}

std::shared_ptr<runtime::Executable> find_executable(const runtime::SourceKernel& source,
                                                     runtime::Device& device) {
  static auto* const cache = new runtime::Cache<runtime::Executable>(kSourceCacheWords);
  const runtime::HoldOffForks while_it_is_built;
  Key key{device.serial, to_bits(source.workgroup)};
  kernel::append(key, source.header);
  kernel::append(key, source.body);
  for (const auto& [name, dtype, rank, is_output] : source.parameters) {
    kernel::append(key, name);
    key.insert(key.end(), {to_bits(dtype), rank, to_bits(is_output)});
  }
  return cache->get(key, [&] { return device.prepare(source); });
}

/// Gives `work()`, or its `DeviceError` with the op's name in front.
auto naming(const CustomOpDefinition& op, const auto& work) try {
  return work();
} catch (const DeviceError& error) {
  fail<DeviceError>("{}: {}", op.name, error.what());
}

void run_on_gpu(const CustomOpDefinition& op, runtime::Executable& executable, std::int64_t threads,
                const Tensors& inputs, const Tensors& outputs) {
  const runtime::HoldOffForks while_it_runs;
  std::vector<Bits> arguments{to_bits(threads)};
  Tensors spare;
  for (const Tensor& each : inputs) kernel::append_array(arguments, each, spare);
  for (const Tensor& each : outputs) kernel::append_array(arguments, each, spare);
  if (threads > 0) naming(op, [&] { executable.launch(arguments); });
}

/// A forward that is native to a device, on the op's inputs and then its initial outputs. The
/// executable is null for the host, whose function may throw for some values.
Tensors call_native(const std::shared_ptr<const CustomOpDefinition>& op,
                    const kernel::Launch& launch, const Tensors& all,
                    const std::shared_ptr<runtime::Executable>& executable) {
  graph::PrimitiveTraits traits{.is_launch = false,
                                .checks_values = executable == nullptr,
                                .takes_device_memory = true,
                                .takes_strides = executable == nullptr};
  for (std::size_t i = 0; i < launch.outputs.size(); ++i) traits.initialized.push_back(i);
  const std::string name = "custom op " + op->name;
  const std::int64_t threads = element_count(launch.grid.value());
  const auto code = [op, executable, name, threads](const Tensors& inputs, const Tensors& outputs) {
    const auto run = [&] {
      executable ? run_on_gpu(*op, *executable, threads, inputs, outputs)
                 : run_on_host(*op, inputs, outputs);
    };
    runtime::as_launch(
        ops::device_of(outputs[0]), [&] { return kernel::work_of(name, inputs, outputs); }, run);
  };
  return Ref<ops::OpaqueCall>::make(name, kernel::types_of(launch.outputs), traits, code)
      ->apply(all);
}

Tensors forward(const std::shared_ptr<const CustomOpDefinition>& op, const Tensors& inputs,
                const kernel::Operands& operands) {
  const kernel::Launch launch = kernel::completed(op->name, op->launch(inputs), inputs);
  const Device device = launch.outputs[0].device();
  Tensors all = inputs;
  for (const Tensor& output : launch.outputs) all.push_back(tensor::detached(output));
  if (const std::optional<NativeSource>& source = source_for(*op, device.kind())) {
    const auto build = [&] {
      return find_executable(describe(*op, *source, all, inputs.size()),
                             ops::device_of(all.back()));
    };
    return call_native(op, launch, all, naming(*op, build));
  }
  if (device.kind() == "cpu" && op->cpu != nullptr) {
    const Tensors outputs = call_native(op, launch, all, nullptr);
    // frit cannot see what else a host function reads, so it must not run later than it has to.
    if (std::ranges::all_of(outputs, internal::has_value)) eval(outputs);
    return outputs;
  }
  if (!op->kernel) {
    fail<DeviceError>(
        "{}: has no forward for {}. Give it a kernel or native code for {}, or move its inputs "
        "with to_device.",
        op->name, to_string(device), device.kind());
  }
  // A kernel gets numbers as run-time scalars.
  std::vector<Operand> arguments = operands.list();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i].tensor() != nullptr) arguments[i] = inputs[i];
  }
  return op->kernel->call(launch, arguments);
}

}  // namespace

CustomOp::CustomOp(CustomOpDefinition definition)
    : definition_(std::make_shared<CustomOpDefinition>(std::move(definition))) {
  check(*definition_);
}

std::vector<Tensor> CustomOp::call(const std::vector<Operand>& inputs) const {
  const std::string& name = definition_->name;
  const kernel::Operands operands(inputs);
  const Device device = kernel::common_device(name, operands.tensors());
  const Tensors tensors =
      operands.as_tensors(device, kernel::scalar_float_among(operands.tensors()));
  return detail::flat_custom_vjp(
      name, [&](const Tensors& constants) { return forward(definition_, constants, operands); },
      definition_->backward ? definition_->backward
                            : kernel::no_backward(name, "Give it a backward"),
      tensors);
}

}  // namespace frit
