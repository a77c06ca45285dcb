#pragma once

// Comparing floats, and the calculus of functions that are known by their samples.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// An `Operand` that keeps its tensor, and so can be an option.
class TensorOrNumber {
 public:
  TensorOrNumber(Tensor tensor) : tensor_(std::move(tensor)) {}
  TensorOrNumber(Scalar number = 0) : number_(number) {}
  template <Element T>
  TensorOrNumber(T number) : number_(number) {}

  /// It borrows from this object.
  Operand operand() const { return tensor_.defined() ? Operand(tensor_) : Operand(number_); }

 private:
  Tensor tensor_;
  Scalar number_ = 0;
};

/// The options of `isclose` and `allclose`.
struct CloseOptions {
  TensorOrNumber rtol = 1e-5, atol = 1e-8;
  /// Whether NaN is close to NaN.
  bool equal_nan = false;
};

/// Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself.
Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options = {});

/// Whether `isclose` holds everywhere, as a tensor with no axes.
Tensor allclose(const Operand& a, const Operand& b, const CloseOptions& options = {});

/// The options of `array_equal`.
struct ArrayEqualOptions {
  bool equal_nan = false;
};

/// Whether the two have the same shape and equal elements, as a tensor with no axes.
Tensor array_equal(const Tensor& a, const Tensor& b, const ArrayEqualOptions& options = {});

/// What `nan_to_num` puts in the place of each.
struct NanToNumOptions {
  double nan = 0;
  /// By default, the finite ends of the dtype's range.
  std::optional<double> posinf{}, neginf{};
};

/// `x` with numbers in place of NaN and the infinities, in each part of a complex number.
Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

/// The options of `interp`.
struct InterpOptions {
  /// The results before the first point and after the last; by default, their values.
  std::optional<TensorOrNumber> left{}, right{};
  /// Makes the function periodic. The points may then be in any order.
  std::optional<double> period{};
};

/// The piecewise linear function through the points `(xp, fp)`, at `x`. `xp` must be ascending.
Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp,
              const InterpOptions& options = {});

/// The options of `gradient`.
struct GradientOptions {
  /// For each axis, the step or a vector of coordinates. One step serves all; the default is 1.
  std::vector<TensorOrNumber> spacing{};
  Axes axis{};
  /// The order of accuracy at the ends: 1 or 2.
  std::int64_t edge_order = 1;
};

/// The derivative of samples along each axis, by central differences of the second order.
std::vector<Tensor> gradient(const Tensor& f, const GradientOptions& options = {});

/// The options of `trapezoid`.
struct TrapezoidOptions {
  /// The samples' coordinates: a vector, or a tensor that broadcasts with them.
  std::optional<Tensor> x{};
  /// Or else the step between them, which is 1 by default.
  std::optional<TensorOrNumber> dx{};
  std::int64_t axis = -1;
};

/// The integral of samples along an axis, by the trapezoidal rule.
Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options = {});

/// Which overlaps of two vectors give a result.
enum class Overlap : std::uint8_t {
  kFull,   ///< All of them.
  kSame,   ///< The middle ones, as many as the longer vector has elements.
  kValid,  ///< Those that cover all of the shorter vector.
};

/// The options of `convolve`.
struct ConvolveOptions {
  Overlap mode = Overlap::kFull;
};

/// `result[k] = sum(a[i] * v[k - i])`, for two vectors.
Tensor convolve(const Tensor& a, const Tensor& v, const ConvolveOptions& options = {});

/// The options of `correlate`.
struct CorrelateOptions {
  Overlap mode = Overlap::kValid;
};

/// `result[k] = sum(a[i + k] * conj(v[i]))`, for two vectors.
Tensor correlate(const Tensor& a, const Tensor& v, const CorrelateOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
