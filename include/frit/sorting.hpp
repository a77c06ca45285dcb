#pragma once

// Putting elements in order. NaN counts as above every number, and the two zeros as equal. Equal
// elements always keep their order, so every device gives the same result. A value that is picked
// passes its gradient back to the place that it came from.

#include <cstdint>
#include <optional>

#include "frit/elementwise.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `sort` and `argsort`.
struct SortOptions {
  std::int64_t axis = -1;
  bool descending = false;
  /// It changes nothing: every sort is stable.
  bool stable = true;
};

/// The elements in order along an axis.
Tensor sort(const Tensor& x, const SortOptions& options = {});

/// The `int64` positions along the axis from which `sort` takes its elements.
Tensor argsort(const Tensor& x, const SortOptions& options = {});

/// The options of `topk`.
struct TopkOptions {
  std::int64_t axis = -1;
  bool largest = true;
};

/// What `topk` gives.
struct TopkResult {
  Tensor values;
  /// The `int64` positions of the values along the axis.
  Tensor indices;
};

/// The `k` largest or smallest elements along an axis, the most extreme first.
TopkResult topk(const Tensor& x, std::int64_t k, const TopkOptions& options = {});

/// Whether a value goes before the elements that equal it, or after them.
enum class Side : std::uint8_t { kLeft, kRight };

/// The options of `searchsorted`.
struct SearchsortedOptions {
  Side side = Side::kLeft;
  /// The indices that sort the first argument, if it is not sorted itself.
  std::optional<Tensor> sorter{};
};

/// For each value, the `int64` position at which it would keep `sorted` ascending. That has one
/// axis, and the two are compared as by `less`.
Tensor searchsorted(const Tensor& sorted, const Operand& values,
                    const SearchsortedOptions& options = {});

/// The options of `isin`.
struct IsinOptions {
  bool invert = false;
};

/// For each element, whether it equals any of the others, which may have any shape.
Tensor isin(const Operand& elements, const Operand& others, const IsinOptions& options = {});

/// The distinct elements in ascending order, along one axis; complex ones go by their real parts
/// first. Every NaN is distinct, and of equal elements the first stands for all. Their number
/// depends on the values, so this evaluates `x`, as do the next three.
Tensor unique_values(const Tensor& x);

/// What `unique_counts` gives.
struct UniqueCountsResult {
  Tensor values;
  /// How often each value occurs, as `int64`.
  Tensor counts;
};

/// `unique_values`, and how often each occurs.
UniqueCountsResult unique_counts(const Tensor& x);

/// What `unique_inverse` gives.
struct UniqueInverseResult {
  Tensor values;
  /// For each element of `x`, in its shape, the `int64` position of its value.
  Tensor inverse_indices;
};

/// `unique_values`, and the indices that make `x` of them again.
UniqueInverseResult unique_inverse(const Tensor& x);

/// What `unique_all` gives: the members of the last two results, and one more.
struct UniqueAllResult {
  Tensor values;
  /// The `int64` row-major position in `x` at which each value first occurs.
  Tensor indices;
  Tensor inverse_indices;
  Tensor counts;
};

/// `unique_values`, and all that is known of them.
UniqueAllResult unique_all(const Tensor& x);

}  // namespace frit
#pragma GCC visibility pop
