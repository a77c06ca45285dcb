#include "kernel/operands.hpp"

#include <algorithm>

#include "frit/creation.hpp"
#include "graph/tracing.hpp"
#include "internal/blocks.hpp"
#include "ops/shared.hpp"

namespace frit::kernel {

using tensor::node_of;

Operands::Operands(const std::vector<Operand>& given) {
  for (const Operand& each : given) {
    if (each.tensor() != nullptr) tensors_.push_back(*each.tensor());
    numbers_.push_back(each.tensor() != nullptr ? std::nullopt : std::optional(each.scalar()));
  }
}

std::vector<Operand> Operands::list() const {
  std::vector<Operand> all;
  auto tensor = tensors_.begin();
  for (const std::optional<Scalar>& number : numbers_)
    all.push_back(number ? Operand(*number) : Operand(*tensor++));
  return all;
}

Tensors Operands::as_tensors(Device device, DType scalar_float) const {
  Tensors all;
  auto tensor = tensors_.begin();
  for (const std::optional<Scalar>& number : numbers_) {
    all.push_back(number ? full({}, *number, {dtype_of_number(*number, scalar_float), device})
                         : *tensor++);
  }
  return all;
}

Operands Operands::with(std::span<const Tensor> tensors) const {
  Operands other = *this;
  std::ranges::copy(tensors.first(tensors_.size()), other.tensors_.begin());
  return other;
}

DType scalar_float_among(const Tensors& tensors) {
  const auto is_double = [](const Tensor& x) { return real_of(x.dtype()) == float64; };
  if (std::ranges::any_of(tensors, is_double)) return float64;
  return std::ranges::any_of(tensors, is_inexact, &Tensor::dtype) ? float32 : default_dtype();
}

DType dtype_of_number(Scalar number, DType scalar_float) {
  if (number.held_as() == complex128) return complex_of(scalar_float);
  if (number.held_as() == float64) return scalar_float;
  return fits(number, int64) ? default_dtype(number) : uint64;
}

Device common_device(std::string_view name, const Tensors& tensors) {
  for (const Tensor& each : tensors) ops::check_same_device(name, tensors[0], each);
  return tensors.empty() ? default_device() : tensors[0].device();
}

Launch completed(std::string_view name, Launch launch, const Tensors& inputs) {
  if (launch.outputs.empty()) fail<ValueError>("{}: a launch needs at least one output.", name);
  const auto is_kernel_value = [](const Tensor& x) { return graph::is_kernel_value(node_of(x)); };
  if (std::ranges::any_of(inputs, is_kernel_value) ||
      std::ranges::any_of(launch.outputs, is_kernel_value)) {
    fail<ValueError>(
        "{}: cannot be launched on another kernel's values. Call an ordinary function there.",
        name);
  }
  const Device device = common_device(name, inputs.empty() ? launch.outputs : inputs);
  for (Tensor& output : launch.outputs) output = output.to_device(device);
  if (!launch.grid) launch.grid = launch.outputs[0].shape();
  if (launch.grid->empty()) launch.grid = Shape{1};
  check_shape(name, *launch.grid);
  return launch;
}

void append_array(std::vector<Bits>& arguments, const Tensor& x, Tensors& spare) {
  if (x.size() == 0) spare.push_back(internal::new_block({1}, x.dtype(), x.device()).tensor);
  arguments.push_back(to_bits(node_of(x.size() == 0 ? spare.back() : x).data()));
  for (const std::int64_t extent : x.shape()) arguments.push_back(to_bits(extent));
}

std::vector<ops::TensorType> types_of(const Tensors& outputs) {
  std::vector<ops::TensorType> types;
  for (const Tensor& each : outputs) types.push_back({each.dtype(), each.shape()});
  return types;
}

runtime::Work work_of(std::string name, const Tensors& inputs, const Tensors& outputs) {
  runtime::Work work{std::move(name), {}, 0};
  for (const Tensors* tensors : {&inputs, &outputs}) {
    for (const Tensor& each : *tensors) work.bytes += tensor::node_of(each).bytes();
  }
  return work;
}

void append(Key& key, const ir::Program& program) {
  key.push_back(program.instructions.size());
  for (const auto& [op, type, varying, operands, immediate] : program.instructions) {
    key.insert(key.end(),
               {to_bits(op) << 8 | to_bits(type), to_bits(operands[0]) << 32 | to_bits(operands[1]),
                to_bits(operands[2]) << 32 | to_bits(operands[3]), immediate});
  }
  for (const auto& [type, entries] : program.tables) {
    key.insert(key.end(), {to_bits(type), entries.size()});
    key.insert(key.end(), entries.begin(), entries.end());
  }
}

bool uses_float64(const ir::Program& program) {
  return std::ranges::count(program.instructions, float64, &ir::Instruction::type) > 0;
}

frit::detail::FlatBackward no_backward(std::string name, std::string advice) {
  return [name = std::move(name), advice = std::move(advice)](const Tensors&, const Tensors&,
                                                              const Tensors&) -> Tensors {
    fail<TypeError>("{}: has no derivative. {}, or apply stop_gradient to its inputs.", name,
                    advice);
  };
}

}  // namespace frit::kernel
