#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "frit/memory.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of most creation functions.
struct CreationOptions {
  /// Left out, it follows the values: `bool_`, `int64`, or `default_dtype()` and its complex one.
  std::optional<DType> dtype{};
  /// Left out, it is that of the tensor given, or else `default_device()`.
  std::optional<Device> device{};
};

/// `x` itself, or `x` converted to the dtype and moved to the device asked for.
Tensor asarray(const Tensor& x, const CreationOptions& options = {});

/// A tensor with no axes.
Tensor asarray(Scalar value, const CreationOptions& options = {});

/// A tensor with one axis and a copy of the values. Its dtype is that of `T`.
template <Element T>
Tensor asarray(const std::vector<T>& values, const CreationOptions& options = {}) {
  const Shape shape{static_cast<std::int64_t>(values.size())};
  const CreationOptions placed{options.dtype, options.device ? *options.device : default_device()};
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return asarray(copy_from({.data = bytes.data(), .dtype = bool_, .shape = shape}), placed);
  } else {
    return asarray(copy_from({.data = values.data(), .dtype = dtype_of<T>(), .shape = shape}),
                   placed);
  }
}

/// As for a vector: `asarray({1.0F, 2.0F})`.
template <Element T>
Tensor asarray(std::initializer_list<T> values, const CreationOptions& options = {}) {
  return asarray(std::vector<T>(values), options);
}

/// Every element is `value`.
Tensor full(const Shape& shape, Scalar value, const CreationOptions& options = {});
/// Every element is 0. The dtype is `default_dtype()` unless one is given.
Tensor zeros(const Shape& shape, const CreationOptions& options = {});
/// Every element is 1. The dtype is `default_dtype()` unless one is given.
Tensor ones(const Shape& shape, const CreationOptions& options = {});
/// The same as `zeros`, which takes no memory until it is evaluated.
Tensor empty(const Shape& shape, const CreationOptions& options = {});

/// `full` with the shape of `x` and, by default, its dtype and device.
Tensor full_like(const Tensor& x, Scalar value, const CreationOptions& options = {});
/// `zeros` with the shape of `x` and, by default, its dtype and device.
Tensor zeros_like(const Tensor& x, const CreationOptions& options = {});
/// `ones` with the shape of `x` and, by default, its dtype and device.
Tensor ones_like(const Tensor& x, const CreationOptions& options = {});
/// `empty` with the shape of `x` and, by default, its dtype and device.
Tensor empty_like(const Tensor& x, const CreationOptions& options = {});

/// `start, start + step, ...` up to but not including `stop`.
Tensor arange(Scalar start, Scalar stop, Scalar step, const CreationOptions& options = {});
/// `arange` with a step of 1.
Tensor arange(Scalar start, Scalar stop, const CreationOptions& options = {});
/// `arange` from 0 with a step of 1.
Tensor arange(Scalar stop, const CreationOptions& options = {});

/// The options of `linspace`.
struct LinspaceOptions {
  /// Left out, it is `default_dtype()`, or its complex one if an end is complex.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// Whether the last element is `stop`, or one step short of it.
  bool endpoint = true;
};

/// `num` evenly spaced values from `start` to `stop`. For an integer dtype, their floors must fit.
Tensor linspace(Scalar start, Scalar stop, std::int64_t num, const LinspaceOptions& options = {});

/// The options of `eye`.
struct EyeOptions {
  /// The diagonal that holds the ones: positive is above the main one.
  std::int64_t k = 0;
  DType dtype = default_dtype();
  std::optional<Device> device{};
};

/// A matrix with ones on a diagonal and zeros elsewhere.
Tensor eye(std::int64_t rows, std::int64_t columns, const EyeOptions& options = {});
/// A square `eye`.
Tensor eye(std::int64_t rows, const EyeOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
