#pragma once

// Small pieces that several layers share.

#include <cstdint>
#include <string_view>

#include "base/error.hpp"
#include "frit/creation.hpp"
#include "frit/nn/parameter.hpp"
#include "frit/random.hpp"

namespace frit::nn {

/// Gives the parameter or buffer that value as it is, whatever its shape, dtype and device.
void put(const MutableTensor& target, const Tensor& value);
/// The same for a parameter, which is then quantised and frozen, and has that dtype.
void put(const MutableTensor& target, const QuantizedTensor& value, DType dtype);

/// Its values without their history. To compute them does not leave a quantised one holding floats.
Tensor values_of(const MutableTensor& source, DType dtype);

/// `frit::quantize`, computed now, so that its errors come before anything is changed.
QuantizedTensor quantize_now(const Tensor& value, std::string_view format);

/// The dtype in which work on this one is done.
inline DType widened(DType dtype) { return result_type(dtype, float32); }

/// A floating-point tensor in the dtype to compute in. Throws for any other.
inline Tensor as_wide_floats(std::string_view op, std::string_view what, const Tensor& x) {
  if (!is_floating(x.dtype())) {
    fail<TypeError>("{}: {} must be floating-point, not {}. Convert with astype.", op, what,
                    x.dtype());
  }
  return astype(x, widened(x.dtype()));
}

/// Returns the size, or throws if it is less than `least`.
inline std::int64_t at_least(std::string_view op, std::string_view what, std::int64_t size,
                             std::int64_t least) {
  if (size < least) fail<ValueError>("{}: {} must be at least {}, not {}.", op, what, least, size);
  return size;
}

inline double not_negative(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0)) fail<ValueError>("{}: {} must be 0 or more, not {}.", op, what, value);
  return value;
}

inline double above_zero(std::string_view op, std::string_view what, double value) {
  if (!(value > 0)) fail<ValueError>("{}: {} must be above 0, not {}.", op, what, value);
  return value;
}

inline double fraction(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0 && value <= 1))
    fail<ValueError>("{}: {} must be from 0 to 1, not {}.", op, what, value);
  return value;
}

/// Throws unless the tensor is undefined or has that shape.
inline void check_shape_of(std::string_view op, std::string_view what, const Tensor& x,
                           const Shape& shape) {
  if (x.defined() && x.shape() != shape)
    fail<ValueError>("{}: {} must have shape {}, not {}.", op, what, shape, x.shape());
}

inline void check_linear_shapes(const Tensor& x, const Shape& weight, const Tensor& bias) {
  if (weight.size() != 2 || x.ndim() == 0 || x.shape().back() != weight.back()) {
    fail<ValueError>(
        "linear: an input of shape {} does not fit a weight of shape {}. They must be (..., in) "
        "and (out, in).",
        x.shape(), weight);
  }
  check_shape_of("linear", "the bias", bias, {weight[0]});
}

inline void check_table_shape(const Shape& weight) {
  if (weight.size() != 2)
    fail<ValueError>("embedding: the weight must have two axes, not shape {}.", weight);
}

/// Where a layer with these options keeps its parameters.
CreationOptions placement(std::string_view op, const auto& options) {
  const DType dtype = options.dtype.value_or(default_dtype());
  if (!is_floating(dtype)) fail<TypeError>("{}: dtype must be floating-point, not {}.", op, dtype);
  return {dtype, options.device};
}

/// How weights and biases of linear maps start: within `1 / sqrt(fan_in)` of zero.
Parameter linear_parameter(const Shape& shape, std::int64_t fan_in,
                           const CreationOptions& creation);

/// The generator for dropout's masks.
random::Generator generator_of_masks();

}  // namespace frit::nn
