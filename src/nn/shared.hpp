#pragma once

// Small pieces that several layers share.

#include <cstdint>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/detail/fail.hpp"
#include "frit/nn/parameter.hpp"

namespace frit::nn {

using detail::fail;

/// Gives the place that value as it is, whatever its shape, dtype and device.
void put(const Place& place, const Tensor& value);

/// The dtype in which work on this one is done.
inline DType widened(DType dtype) { return result_type(dtype, float32); }

/// A floating-point tensor in the dtype to compute in. Throws for any other.
inline Tensor as_wide_floats(std::string_view op, std::string_view what, const Tensor& x) {
  if (!is_floating(x.dtype())) {
    fail<TypeError>(op, what, " must be floating-point, not ", x.dtype(), ". Convert with astype.");
  }
  return astype(x, widened(x.dtype()));
}

/// Returns the size, or throws if it is less than `least`.
inline std::int64_t at_least(std::string_view op, std::string_view what, std::int64_t size,
                             std::int64_t least) {
  if (size < least) fail<ValueError>(op, what, " must be at least ", least, ", not ", size, ".");
  return size;
}

inline double not_negative(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0)) fail<ValueError>(op, what, " must be 0 or more, not ", value, ".");
  return value;
}

inline double fraction(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0 && value <= 1))
    fail<ValueError>(op, what, " must be from 0 to 1, not ", value, ".");
  return value;
}

/// Throws unless the tensor is undefined or has that shape.
inline void check_shape_of(std::string_view op, std::string_view what, const Tensor& x,
                           const Shape& shape) {
  if (x.defined() && x.shape() != shape)
    fail<ValueError>(op, what, " must have shape ", shape, ", not ", x.shape(), ".");
}

/// Where a layer with these options keeps its parameters.
CreationOptions placement(std::string_view op, const auto& options) {
  const DType dtype = options.dtype.value_or(float32);
  if (!is_floating(dtype)) fail<TypeError>(op, "dtype must be floating-point, not ", dtype, ".");
  return {dtype, options.device};
}

/// How weights and biases of linear maps start: within `1 / sqrt(fan_in)` of zero.
Parameter linear_parameter(const Shape& shape, std::int64_t fan_in, const CreationOptions& place);

}  // namespace frit::nn
