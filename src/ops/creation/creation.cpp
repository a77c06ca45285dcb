#include "frit/creation.hpp"

#include <algorithm>
#include <cmath>

#include "frit/elementwise.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

runtime::Device& chosen(const std::optional<Device>& device) {
  return device ? tensor::Internals::inside(*device) : tensor::default_device();
}

Tensor constant(std::string_view op, const Shape& shape, Scalar value, DType by_default,
                const CreationOptions& options) {
  const DType dtype = options.dtype.value_or(by_default);
  runtime::Device& device = chosen(options.device);
  check_shape(op, shape);
  ops::check_holds(op, device, dtype);
  return tensor::wrap(graph::make_constant(device, dtype, shape, ops::checked(op, value, dtype)));
}

Tensor positions(std::string_view op, const Shape& shape, runtime::Device& device) {
  check_shape(op, shape);
  return tensor::wrap(graph::make_iota(device, shape));
}

/// The device on which to compute in float64. A narrower dtype would not give the same bits.
runtime::Device& with_float64(runtime::Device& device) {
  return device.has_float64 ? device : tensor::host_device();
}

__extension__ using Wide = __int128;

Wide as_wide(Scalar whole) {
  return whole.held_as() == int64 ? Wide{whole.as<std::int64_t>()}
                                  : Wide{whole.as<std::uint64_t>()};
}

/// The number of values in an `arange`, or one so large that it will be refused.
std::int64_t count_steps(Scalar start, Scalar stop, Scalar step, bool whole) {
  constexpr std::int64_t kTooMany = std::int64_t{1} << 62;
  if (whole) {
    const Wide stride = as_wide(step);
    const Wide count = (as_wide(stop) - as_wide(start) + stride - (stride > 0 ? 1 : -1)) / stride;
    return static_cast<std::int64_t>(std::clamp<Wide>(count, 0, kTooMany));
  }
  const double count = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (std::isnan(count))
    fail<ValueError>("arange: cannot count from {} to {} in steps of {}.", start, stop, step);
  return static_cast<std::int64_t>(std::clamp<double>(count, 0, kTooMany));
}

/// The value of an `arange` after that many steps.
Scalar value_after(std::int64_t steps, Scalar start, Scalar step, bool whole) {
  if (!whole) return static_cast<double>(steps) * step.as<double>() + start.as<double>();
  const Wide value = as_wide(start) + steps * as_wide(step);
  return value < 0 ? Scalar(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value);
}

/// The value at each index, on the way from `first` to `last` in so many intervals.
Tensor spread(const Tensor& index, double first, double last, std::int64_t intervals) {
  const auto between = [&](double from, double to) {
    return astype(index, float64) * ((to - from) / static_cast<double>(intervals)) + from;
  };
  if (std::isfinite(last - first)) return where(index == intervals, last, between(first, last));
  // Half the distance between two floats cannot overflow.
  return where(index == intervals, last,
               where(index == 0, first, between(first / 2, last / 2) * 2));
}

}  // namespace

Tensor asarray(Scalar value, const CreationOptions& options) {
  return constant("asarray", {}, value, default_dtype(value), options);
}

Tensor full(const Shape& shape, Scalar value, const CreationOptions& options) {
  return constant("full", shape, value, default_dtype(value), options);
}

Tensor zeros(const Shape& shape, const CreationOptions& options) {
  return constant("zeros", shape, 0, default_dtype(), options);
}

Tensor ones(const Shape& shape, const CreationOptions& options) {
  return constant("ones", shape, 1, default_dtype(), options);
}

Tensor empty(const Shape& shape, const CreationOptions& options) {
  return constant("empty", shape, 0, default_dtype(), options);
}

Tensor full_like(const Tensor& x, Scalar value, const CreationOptions& options) {
  return constant("full_like", x.shape(), value, x.dtype(),
                  {options.dtype, options.device.value_or(x.device())});
}

Tensor zeros_like(const Tensor& x, const CreationOptions& options) {
  return full_like(x, 0, options);
}
Tensor ones_like(const Tensor& x, const CreationOptions& options) {
  return full_like(x, 1, options);
}
Tensor empty_like(const Tensor& x, const CreationOptions& options) {
  return full_like(x, 0, options);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, const CreationOptions& options) {
  if (step.as<double>() == 0) fail<ValueError>("arange: the step from {} to {} is 0.", start, stop);
  for (const Scalar each : {start, stop, step}) ops::checked("arange", each, float64);
  const bool whole =
      start.held_as() != float64 && stop.held_as() != float64 && step.held_as() != float64;
  const DType dtype = options.dtype.value_or(whole ? int64 : default_dtype());
  ops::check_numeric("arange", dtype);
  const std::int64_t count = count_steps(start, stop, step, whole);
  runtime::Device& device = chosen(options.device);
  ops::check_holds("arange", device, dtype);
  check_shape("arange", {count});
  const Scalar last = count > 0 ? value_after(count - 1, start, step, whole) : start;
  if (count > 0) {
    for (const Scalar end : {start, last}) ops::checked("arange", end, dtype);
  }
  if (whole && (is_integer(dtype) || (fits(start, int64) && fits(last, int64)))) {
    // It wraps as the true values would, so 64-bit arithmetic serves signed and unsigned alike.
    return astype(
        positions("arange", {count}, device) * step.as<std::int64_t>() + start.as<std::int64_t>(),
        dtype);
  }
  const Tensor index = positions("arange", {count}, with_float64(device));
  return asarray(astype(index, float64) * step + start, {dtype, tensor::Internals::handle(device)});
}

Tensor arange(Scalar start, Scalar stop, const CreationOptions& options) {
  return arange(start, stop, 1, options);
}
Tensor arange(Scalar stop, const CreationOptions& options) { return arange(0, stop, 1, options); }

Tensor linspace(Scalar start, Scalar stop, std::int64_t num, const LinspaceOptions& options) {
  const bool has_parts = is_complex(start.held_as()) || is_complex(stop.held_as());
  const DType dtype =
      options.dtype.value_or(has_parts ? complex_of(default_dtype()) : default_dtype());
  if (has_parts && !is_complex(dtype))
    fail<TypeError>("linspace: a complex end cannot become {}.", dtype);
  runtime::Device& device = chosen(options.device);
  ops::check_holds("linspace", device, dtype);
  const Tensor index = positions("linspace", {num}, with_float64(device));
  const std::int64_t intervals = std::max<std::int64_t>(options.endpoint ? num - 1 : num, 1);
  Tensor values = spread(index, start.as<double>(), stop.as<double>(), intervals);
  if (has_parts)
    values = ops::from_parts(values, spread(index, start.imag(), stop.imag(), intervals));
  if (is_integer(dtype) && num > 0) {
    const double step = (stop.as<double>() - start.as<double>()) / static_cast<double>(intervals);
    const Scalar last = num - 1 == intervals ? stop : value_after(num - 1, start, step, false);
    for (const Scalar end : {start, last})
      ops::checked("linspace", end.held_as() == float64 ? std::floor(end.as<double>()) : end,
                   dtype);
    values = floor(values);
  }
  return asarray(values, {dtype, tensor::Internals::handle(device)});
}

Tensor eye(std::int64_t rows, std::int64_t columns, const EyeOptions& options) {
  check_shape("eye", {rows, columns});
  runtime::Device& device = chosen(options.device);
  ops::check_holds("eye", device, options.dtype);
  return astype(
      positions("eye", {columns}, device) - positions("eye", {rows, 1}, device) == options.k,
      options.dtype);
}

Tensor eye(std::int64_t rows, const EyeOptions& options) { return eye(rows, rows, options); }

}  // namespace frit
