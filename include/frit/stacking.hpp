#pragma once

// NumPy's ways to make one tensor of several.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "frit/creation.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `array`.
struct ArrayOptions {
  std::optional<DType> dtype{};
  /// Axes of extent 1 are put in front until there are so many.
  std::int64_t ndmin = 0;
  std::optional<Device> device{};
};

/// `asarray`, with at least `ndmin` axes.
Tensor array(const Tensor& x, const ArrayOptions& options = {});
/// The same for a number or a `std::vector`.
template <typename Values>
  requires requires(const Values& values) { asarray(values); }
Tensor array(const Values& values, const ArrayOptions& options = {}) {
  return array(asarray(values, {options.dtype, options.device}), options);
}
/// The same for a list: `array({1.0, 2.0})`.
template <Element T>
Tensor array(std::initializer_list<T> values, const ArrayOptions& options = {}) {
  return array(std::vector<T>(values), options);
}

/// The options of `concatenate`.
struct ConcatenateOptions {
  /// With `std::nullopt`, the tensors are flattened first.
  std::optional<std::int64_t> axis = 0;
  /// What to convert each to. It may not be of a lower kind, as an integer is for a float.
  std::optional<DType> dtype{};
};

/// NumPy's name for `concat`.
Tensor concatenate(const std::vector<Tensor>& tensors, const ConcatenateOptions& options = {});

/// The options of `hstack` and `vstack`.
struct StackingOptions {
  /// As for `concatenate`.
  std::optional<DType> dtype{};
};

/// Joins along the second axis, or vectors and numbers end to end.
Tensor hstack(const std::vector<Tensor>& tensors, const StackingOptions& options = {});

/// Joins along the first axis. A vector counts as a row.
Tensor vstack(const std::vector<Tensor>& tensors, const StackingOptions& options = {});

/// Joins along the second axis. A vector counts as a column.
Tensor column_stack(const std::vector<Tensor>& tensors);

}  // namespace frit
#pragma GCC visibility pop
