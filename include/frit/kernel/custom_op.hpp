#pragma once

// Operations of your own: a name, a shape rule, a forward and perhaps a backward.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frit/kernel/launch.hpp"
#include "frit/memory.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// An output in host memory. It is contiguous, in row-major order.
struct OutputMemory {
  void* data = nullptr;
  DType dtype = float32;
  Shape shape{};
  Strides strides{};
};

/// A forward in a GPU's own language: the statements of a kernel, around which frit writes the
/// rest. For each tensor `x` they see the contiguous elements `x`, their type `x_t`, and `x_shape`
/// if it has axes. A half type comes as its bits. `index` is the thread's number, and `threads`
/// their count.
struct NativeSource {
  std::string body;
  /// What goes before the kernel, such as functions that it calls.
  std::string header{};
  /// The threads of a workgroup, if that matters. Then those from `threads` on run too.
  std::optional<std::int64_t> workgroup{};
};

/// All that a `CustomOp` is. A device takes its native forward if it has one, and else the kernel.
struct CustomOpDefinition {
  /// What errors call it.
  std::string name;
  /// The shape rule: from the inputs, the outputs as they start out, and the grid. It may throw for
  /// inputs that do not fit.
  std::function<kernel::Launch(const std::vector<Tensor>& inputs)> launch;

  /// A forward for every device.
  std::optional<kernel::Kernel> kernel{};
  /// A forward for the CPU. The inputs have whatever strides they came with.
  std::function<void(const std::vector<Memory>& inputs, const std::vector<OutputMemory>& outputs)>
      cpu{};
  /// Forwards for GPUs, with a thread for each point of the grid.
  std::optional<NativeSource> cuda{}, opencl{}, metal{};
  /// What those call the inputs and then the outputs; by default in0, in1... and out0, out1...
  std::vector<std::string> names{};

  /// Gives a gradient for each input, as `custom_vjp` says. There is a cotangent for each output.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& cotangents)>
      backward{};
};

/// An operation with any number of inputs and outputs. A call on a device without a forward is a
/// `DeviceError`, and a gradient without a backward is a `TypeError`.
class CustomOp {
 public:
  explicit CustomOp(CustomOpDefinition definition);

  /// A `cpu` forward runs now, and any other when an output is needed. A number becomes a tensor
  /// without axes.
  template <typename... Inputs>
  std::vector<Tensor> operator()(const Inputs&... inputs) const {
    return call({Operand(inputs)...});
  }
  /// The same for a list that is put together at run time.
  std::vector<Tensor> call(const std::vector<Operand>& inputs) const;

 private:
  std::shared_ptr<const CustomOpDefinition> definition_;
};

}  // namespace frit
#pragma GCC visibility pop
