#pragma once

// What kernels, element functions and custom ops do alike with their operands and outputs.

#include <optional>
#include <string_view>
#include <vector>

#include "base/key.hpp"
#include "frit/detail/transforms.hpp"
#include "frit/kernel/launch.hpp"
#include "ir/core/program.hpp"
#include "ops/primitive.hpp"
#include "runtime/timeline.hpp"

namespace frit::kernel {

using frit::detail::FlatFunction;
using frit::detail::Tensors;

/// A call's operands, with handles of its own on the tensors.
class Operands {
 public:
  explicit Operands(const std::vector<Operand>& given);

  const Tensors& tensors() const { return tensors_; }
  /// They borrow from this object.
  std::vector<Operand> list() const;
  /// All as tensors. The numbers go to that device, in the dtypes that `dtype_of_number` gives.
  Tensors as_tensors(Device device, DType scalar_float) const;
  /// The same numbers, with other tensors between them.
  Operands with(std::span<const Tensor> tensors) const;

 private:
  Tensors tensors_;
  std::vector<std::optional<Scalar>> numbers_;
};

/// float64 if any of the tensors has that precision, float32 if any has less, or else the default.
DType scalar_float_among(const Tensors& tensors);

/// The dtype in which a number reaches a kernel, if its floats are `scalar_float`.
DType dtype_of_number(Scalar number, DType scalar_float);

/// The one that all the tensors are on, or the default one if there are none.
Device common_device(std::string_view name, const Tensors& tensors);

/// The launch with its grid filled in, and its outputs on the inputs' device, if there are inputs.
Launch completed(std::string_view name, Launch launch, const Tensors& inputs);

/// A computed, contiguous tensor's address and extents as arguments. One without elements takes the
/// address of a block that is added to `spare`, since a GPU must know each address.
void append_array(std::vector<Bits>& arguments, const Tensor& x, Tensors& spare);

/// The types of a launch's outputs.
std::vector<ops::TensorType> types_of(const Tensors& outputs);

/// What a profile says of a launch on these tensors.
runtime::Work work_of(std::string name, const Tensors& inputs, const Tensors& outputs);

/// Spells out a program at the end of a key.
using frit::append;
void append(Key& key, const ir::Program& program);

bool uses_float64(const ir::Program& program);

/// The backward of what has none. It throws, and gives the advice.
frit::detail::FlatBackward no_backward(std::string name, std::string advice);

}  // namespace frit::kernel
