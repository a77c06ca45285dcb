#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// One axis, a list of axes, or, if left out, all of them. Negative axes count from the end.
/// `{}` is the same as leaving it out; `Shape{}` is the empty list.
class Axes {
 public:
  Axes() = default;
  template <std::integral T>
  Axes(T axis) : list_(Shape{static_cast<std::int64_t>(axis)}) {}
  Axes(std::initializer_list<Shape::Entry> axes) : list_(Shape(axes)) {}
  template <std::integral T>
  Axes(const std::vector<T>& axes) : list_(Shape(axes)) {}
  Axes(const Shape& axes) : list_(axes) {}

  /// The axes as given, or nothing for all of them.
  const std::optional<Shape>& list() const { return list_; }

 private:
  std::optional<Shape> list_;
};

/// The options of most reductions.
struct ReduceOptions {
  Axes axis{};
  /// Whether reduced axes stay, with extent 1.
  bool keepdims = false;
};

/// The options of `sum` and `prod`.
struct SumOptions {
  Axes axis{};
  /// The dtype to work in. By default floats keep theirs, and the others widen to 64 bits.
  std::optional<DType> dtype{};
  bool keepdims = false;
};

/// The sum, added in an order that depends on the number of terms alone. An empty sum is 0.
Tensor sum(const Tensor& x, const SumOptions& options = {});

/// The product. An empty one is 1.
Tensor prod(const Tensor& x, const SumOptions& options = {});

/// The arithmetic mean; `default_dtype()` for integers. The mean of nothing is NaN.
Tensor mean(const Tensor& x, const ReduceOptions& options = {});

/// The options of `var` and `std`.
struct VarianceOptions {
  Axes axis{};
  /// Is taken from the number of elements to give the divisor: 1 for an unbiased variance. Unless
  /// the divisor is positive, the result is NaN.
  double correction = 0;
  bool keepdims = false;
};

/// The variance, which is real for complex numbers too; `default_dtype()` for integers.
Tensor var(const Tensor& x, const VarianceOptions& options = {});

/// The standard deviation. Where it is 0, so is its derivative. Call it as `frit::std`, since the
/// bare name is also the standard library's.
Tensor std(const Tensor& x, const VarianceOptions& options = {});

/// The largest element. NaN wins, -0 is below +0, and an empty axis is an error.
Tensor max(const Tensor& x, const ReduceOptions& options = {});

/// The smallest element, by the rules of `max`.
Tensor min(const Tensor& x, const ReduceOptions& options = {});

/// The `int64` position of the first largest element, or of the first NaN; the two zeros are equal
/// here. Several axes are counted through in row-major order.
Tensor argmax(const Tensor& x, const ReduceOptions& options = {});

/// The position of the first smallest element, by the rules of `argmax`.
Tensor argmin(const Tensor& x, const ReduceOptions& options = {});

/// Whether any element is not zero. NaN is not zero.
Tensor any(const Tensor& x, const ReduceOptions& options = {});

/// Whether no element is zero.
Tensor all(const Tensor& x, const ReduceOptions& options = {});

/// The `int64` number of elements that are not zero.
Tensor count_nonzero(const Tensor& x, const ReduceOptions& options = {});

/// The options of `cumulative_sum` and `cumulative_prod`.
struct CumulativeOptions {
  /// It may be left out for a tensor with one axis.
  std::optional<std::int64_t> axis{};
  /// As for `sum`.
  std::optional<DType> dtype{};
  /// Whether the result starts with the 0 or 1 that comes before any element, and so is one longer.
  bool include_initial = false;
};

/// Each element plus all before it along an axis.
Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options = {});

/// Each element times all before it along an axis.
Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options = {});

// The functions below work on rows, which by default lie along the last axis. Nothing overflows or
// underflows on the way to their results. They take integers and bools as `default_dtype()`.

/// The options of the functions that map a row to a row.
struct RowOptions {
  Axes axis = -1;
};

/// The options of the functions that map a row to a number.
struct RowReduceOptions {
  Axes axis = -1;
  bool keepdims = false;
};

/// `exp(x) / sum(exp(x))`. A row whose largest element is infinite gives NaN.
Tensor softmax(const Tensor& x, const RowOptions& options = {});

/// `log(softmax(x))`.
Tensor log_softmax(const Tensor& x, const RowOptions& options = {});

/// `log(sum(exp(x)))`; -infinity for an empty row.
Tensor logsumexp(const Tensor& x, const RowReduceOptions& options = {});

/// The Euclidean norm. Where it is 0, so is its derivative.
Tensor magnitude(const Tensor& x, const RowReduceOptions& options = {});

/// `x / magnitude(x)`. A row of zeros stays so.
Tensor normalize(const Tensor& x, const RowOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
