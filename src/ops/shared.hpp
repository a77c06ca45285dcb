#pragma once

// Small pieces that operations of several families share.

#include <functional>
#include <span>
#include <string_view>

#include "base/dtype.hpp"
#include "frit/tensor.hpp"
#include "internal/mutation.hpp"
#include "runtime/device.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {

using Elements = std::span<const math::Element>;

/// A formula for frit's own use. Unlike an `Elementwise`, it has no checks, promotion or
/// derivative.
class BareFormula final : public graph::Formula {
 public:
  using Function = math::Element (*)(Elements operands, DType result);

  constexpr BareFormula(std::string_view name, Function function)
      : name_(name), function_(function) {}

  std::string_view name() const override { return name_; }
  math::Element trace(Elements operands, DType result) const override {
    return function_(operands, result);
  }

 private:
  std::string_view name_;
  Function function_;
};

/// The formula on each element of the tensors, which broadcast to the shape. It has no history.
Tensor apply_formula(const graph::Formula& formula, DType dtype, const Shape& shape,
                     const auto&... tensors) {
  graph::Nodes inputs;
  (inputs.push_back(Ref(&tensor::node_of(tensors))), ...);
  return tensor::wrap(graph::make_map(formula, dtype, shape, std::move(inputs)));
}

/// A list of `count` consecutive integers, such as axes.
inline Shape count_from(std::int64_t first, std::int64_t count) {
  Shape list;
  for (std::int64_t i = 0; i < count; ++i) list.push_back(first + i);
  return list;
}

/// Each element's row-major position in the shape, on the device of `like`.
inline Tensor positions_in(const Tensor& like, const Shape& shape) {
  return tensor::wrap(graph::make_iota(tensor::node_of(like).device, shape));
}

/// Counts from 0 up to `extent` along one axis, with the rank and the device of `like`.
inline Tensor positions_along(const Tensor& like, std::size_t axis, std::int64_t extent) {
  return positions_in(like, with_extent(Shape::filled(like.shape().size(), 1), axis, extent));
}

/// Returns the number, or throws if the dtype cannot hold it.
inline Scalar checked(std::string_view op, Scalar value, DType dtype) {
  if (value.held_as() == complex128 && !is_complex(dtype) && dtype != bool_) {
    fail<TypeError>("{}: the complex number {} cannot become {}.", op, value, dtype);
  }
  if (!fits(value, dtype)) {
    fail<ValueError>("{}: {} does not fit {}, which runs from {} to {}. Use a wider dtype.", op,
                     value, dtype, lowest_of(dtype), highest_of(dtype));
  }
  return value;
}

/// Throws for a dtype that is not among those for which `takes` holds, and lists them.
[[noreturn]] void reject_dtype(std::string_view op, DType dtype,
                               const std::function<bool(DType)>& takes);

/// Throws for a complex dtype.
inline void check_real(std::string_view op, DType dtype) {
  if (is_complex(dtype)) reject_dtype(op, dtype, [](DType each) { return !is_complex(each); });
}

/// Throws for `bool`.
inline void check_numeric(std::string_view op, DType dtype) {
  if (dtype == bool_) reject_dtype(op, dtype, [](DType each) { return each != bool_; });
}

/// Throws if the source is a higher kind of number than the target, as a float is for an integer.
inline void check_kind_fits(std::string_view op, DType source, DType target) {
  if (internal::kind_fits(source, target)) return;
  fail<TypeError>("{}: a source of {} does not fit a tensor of {}. Convert one with astype.", op,
                  source, target);
}

/// Throws if the device cannot compute in the dtype.
void check_holds(std::string_view op, const runtime::Device& device, DType dtype);

/// Throws for operands on these two devices.
[[noreturn]] void reject_devices(std::string_view op, const runtime::Device& a,
                                 const runtime::Device& b);

/// Throws unless both are on one device.
inline void check_same_device(std::string_view op, const Tensor& a, const Tensor& b) {
  if (a.device() != b.device())
    reject_devices(op, tensor::node_of(a).device, tensor::node_of(b).device);
}

/// The shape that both broadcast to. Throws if there is none.
Shape common_shape(std::string_view op, const Shape& a, const Shape& b);
Shape common_shape(std::string_view op, std::span<const Tensor> tensors);

/// The dtype that they promote to. Throws unless they are on one device.
DType common_dtype(std::string_view op, std::span<const Tensor> tensors);

/// A cotangent as the dtype of the tensor that it belongs to: a real one takes the real part.
Tensor as_cotangent_of(const Tensor& cotangent, DType dtype);

/// `conj`, without a node for a real tensor.
Tensor conj_if_complex(const Tensor& x);

/// The complex tensor with these parts, which have one shape and are both float32 or float64.
Tensor from_parts(const Tensor& re, const Tensor& im);

/// Undoes a broadcast from `shape` by summing. It is the derivative of every broadcast.
Tensor sum_to_shape(const Tensor& x, const Shape& shape);

}  // namespace frit::ops
