#pragma once

// Tensors never change, so a model keeps its own behind handles that can be given new ones.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/quantized.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {
namespace detail {

/// What the copies of a `MutableTensor` share.
struct Contents : Tensor, std::enable_shared_from_this<Contents> {
  bool is_parameter = false, requires_grad = false, persistent = true;
  /// Whether it holds a tensor of `functional_call`'s.
  bool is_lent = false;
  /// Of a quantised parameter, whose tensor is then a pending `dequantize` of this.
  std::shared_ptr<const QuantizedTensor> quantized{};
  /// If `Module::replace` took it out of a model, the parameters that came in, with their paths.
  std::vector<std::pair<std::string, std::weak_ptr<Contents>>> successors{};
};

}  // namespace detail

/// The base of `nn::Parameter` and `nn::Buffer`: a shared handle on a tensor that can be replaced.
/// Its copies see each new tensor too, and it can stand for the tensor in any operation. While one
/// thread gives it a new tensor, no other may use it.
class MutableTensor {
 public:
  /// False for a handle on nothing, such as the bias of a layer that has none.
  bool defined() const { return contents_ != nullptr; }

  /// The tensor that it holds now. A handle on nothing gives an undefined one.
  const Tensor& operator*() const;
  const Tensor* operator->() const { return &**this; }
  operator const Tensor&() const { return **this; }
  operator Operand() const { return **this; }

  /// Whether one is a copy of the other.
  bool is(const MutableTensor& other) const { return contents_ == other.contents_; }

  /// Puts in the value without its history, converted to the dtype and device of the old one, whose
  /// shape it must have. A parameter refuses a value that a transform is differentiating. A
  /// quantised one rounds it to its format.
  void set(const Tensor& value) const;

  // These two are for frit's own parts and its bindings. They are not for users.
  const std::shared_ptr<detail::Contents>& contents() const { return contents_; }
  explicit MutableTensor(std::shared_ptr<detail::Contents> contents)
      : contents_(std::move(contents)) {}

 protected:
  MutableTensor() = default;

 private:
  std::shared_ptr<detail::Contents> contents_;
};

namespace nn {

/// A tensor that is trained. It is a leaf for `backward`, and the same one whatever its value.
class Parameter : public MutableTensor {
 public:
  using MutableTensor::MutableTensor;
  /// A handle on nothing.
  Parameter() = default;
  /// Unless it is frozen from the start, the value must be floating-point.
  explicit Parameter(const Tensor& value, bool requires_grad = true);
  /// A frozen one that keeps only the blocks. `linear` and `embedding` use those, and to any other
  /// operation it is `dequantize(value, dtype)`.
  explicit Parameter(const QuantizedTensor& value, DType dtype = float32);

  /// Its blocks, or null if it is not quantised. The pointer is good until it gets a new value.
  const QuantizedTensor* quantized() const {
    return defined() ? contents()->quantized.get() : nullptr;
  }

  using MutableTensor::set;
  /// Makes it quantised and frozen, with these blocks. It keeps its shape, dtype and device.
  void set(const QuantizedTensor& value) const;

  /// False if it is frozen: it then gets no gradient, and optimisers leave it alone.
  bool requires_grad() const { return defined() && contents()->requires_grad; }
  /// Freezes or thaws it. Only a floating-point one that is not quantised can be thawed.
  void set_requires_grad(bool requires_grad) const;
};

/// A tensor that belongs to a model and is not trained, such as a running mean.
class Buffer : public MutableTensor {
 public:
  using MutableTensor::MutableTensor;
  /// A handle on nothing.
  Buffer() = default;
  /// Only a persistent one is part of its module's `state_dict`.
  explicit Buffer(const Tensor& value, bool persistent = true);

  /// Whether it is part of its module's `state_dict`.
  bool persistent() const { return defined() && contents()->persistent; }
};

}  // namespace nn
}  // namespace frit
#pragma GCC visibility pop
