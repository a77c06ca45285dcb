#pragma once

// Draws from distributions with parameters, on the terms of frit/random.hpp.
//
// Parameters broadcast against each other, and to the shape unless that is empty. A plain number
// that is out of range is a `ValueError`. In a tensor it gives NaN, or if the draws are no floats,
// a `ValueError` when they are evaluated. Floats have the parameters' dtype by default, and draws
// are on their device.
//
// Discrete draws have no gradient, so a parameter of theirs that is being differentiated is a
// `TypeError`. Pass it through `stop_gradient`.

#include <cstdint>
#include <optional>

#include "frit/elementwise.hpp"
#include "frit/random.hpp"

#pragma GCC visibility push(default)
namespace frit::random {

/// True with the probability `p`, to within 2^-62. The default dtype is `bool_`.
Tensor bernoulli(const Operand& p = 0.5, const Shape& shape = {}, const Options& options = {});

/// Counts of the Poisson distribution with the mean `lam`, from 0 to 2^62.
Tensor poisson(const Operand& lam, const Shape& shape = {}, const Options& options = {});

/// The options of `exponential` and `gamma`.
struct ScaleOptions {
  /// Multiplies the draws, and is not negative. It borrows a tensor.
  Operand scale = 1.0;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  std::optional<Generator> generator{};
};

/// Exponentially distributed floats, whose mean is the scale.
Tensor exponential(const Shape& shape, const ScaleOptions& options = {});

/// Floats of the gamma distribution with the shape parameter `a`, which is not negative. They have
/// a first derivative by `a`, whose mean is the derivative of their mean, and likewise for any
/// smooth function of them.
Tensor gamma(const Operand& a, const Shape& shape = {}, const ScaleOptions& options = {});

/// Floats from 0 to 1 of the beta distribution with positive `a` and `b`. They have first
/// derivatives, as for `gamma`.
Tensor beta(const Operand& a, const Operand& b, const Shape& shape = {},
            const Options& options = {});

/// The options of `choice`.
struct ChoiceOptions {
  /// Whether an item may be drawn more than once.
  bool replace = true;
  /// A weight for each item, which is divided by their sum. Left out, they are all the same.
  std::optional<Tensor> p{};
  std::int64_t axis = 0;
  /// Left out, it is that of the items or the weights.
  std::optional<Device> device{};
  std::optional<Generator> generator{};
};

/// Slices of `a` along an axis, whose place the shape takes. Without replacement, each is drawn in
/// turn from those that are left.
Tensor choice(const Tensor& a, const Shape& shape = {}, const ChoiceOptions& options = {});
/// The same for the `int64` integers from 0 up to `n`.
Tensor choice(std::int64_t n, const Shape& shape = {}, const ChoiceOptions& options = {});

/// Normally distributed vectors along a new last axis. `mean` and `cov` have the shapes (..., n)
/// and (..., n, n), and their leading axes broadcast to the shape. The covariance may be singular;
/// unless it is symmetric and positive semi-definite up to rounding, evaluation throws
/// `ValueError`.
Tensor multivariate_normal(const Tensor& mean, const Tensor& cov, const Shape& shape = {},
                           const Options& options = {});

}  // namespace frit::random
#pragma GCC visibility pop
