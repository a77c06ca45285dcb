// A row takes three passes. The first finds its mean. The second sums the squared deviations, and
// the deviations themselves, which gives the mean's rounding error. The third writes.
//
// Squares far below `eps` do not matter. So all are scaled down until `eps` is barely a normal
// number, which leaves more of the exponent's range for large ones.

#include "internal/standardize.hpp"

#include <algorithm>
#include <cmath>

#include "math/double_word.hpp"
#include "math/float_format.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"

namespace frit::internal {
namespace {

using lang::Value;
using ops::chain;
using tensor::AutogradNode;
using tensor::node_of;

/// A formula without a derivative, for operands of one dtype. It checks nothing, since on a few
/// rows most of a norm's time goes to making its nodes.
class RealFormula final : public graph::Formula {
 public:
  using Function = Value (*)(Value, Value, Value);

  RealFormula(std::string_view name, Function function) : name_(name), function_(function) {}

  std::string_view name() const override { return name_; }
  math::Element trace(std::span<const math::Element> operands, DType result) const override {
    return {result, function_(operands[0].re, operands[1].re, operands.back().re)};
  }

  /// The result has the shape of `a`.
  Tensor operator()(const Tensor& a, const auto&... others) const {
    return ops::apply_formula(*this, a.dtype(), a.shape(), a, others...);
  }

 private:
  std::string_view name_;
  Function function_;
};

const RealFormula kAdd("add", [](Value a, Value b, Value) { return a + b; });
const RealFormula kSubtract("subtract", [](Value a, Value b, Value) { return a - b; });
const RealFormula kMultiply("multiply", [](Value a, Value b, Value) { return a * b; });
const RealFormula kDivide("divide", [](Value a, Value b, Value) { return a / b; });
const RealFormula kFma("fma", lang::fma);

const RealFormula kRoughMean("rough_mean",
                             [](Value total, Value length, Value) { return total * (1 / length); });

// The scale is a power of two, so one instruction both subtracts and scales.
const RealFormula kScaledDeviation("scaled_deviation", [](Value x, Value mean, Value scale) {
  return fma(x, scale, -(mean * scale));
});

// Scaling may have rounded a subnormal correction, so that is dropped.
const RealFormula kCorrection("correction", [](Value total, Value length, Value scale) {
  const Value mean = total / length;
  return select(abs(mean) < math::kFormat[mean.dtype()].smallest_normal(), 0, mean * (1 / scale));
});

// The row's last pass waits for this, so it multiplies by a reciprocal that all rows share.
const RealFormula kCenteredPower("centered_power", [](Value squares, Value total, Value length) {
  const Value share = 1 / length, mean = total * share;
  return fma(-mean, mean, squares * share);
});

// A variance that overflows despite the scaling gives NaN, and not a row of zeros.
const RealFormula kInverseRoot("inverse_root", [](Value power, Value scale, Value eps) {
  return select(power < math::kInfinity, scale, math::kNan) / sqrt(max(eps, power));
});

// Compensates for the rounding of the corrected mean. It is 0 for a row of equal elements.
const RealFormula kOffset("offset", [](Value rough_mean, Value correction, Value factor) {
  return -math::exact_ordered_sum(rough_mean, correction).low * factor;
});

double scale_for(double eps, DType dtype) {
  const int room = std::ilogb(std::clamp(eps, math::kFormat[dtype].smallest_normal(), 1.0)) +
                   math::kFormat[dtype].exponent_bias - 1;
  return std::ldexp(1.0, -(room / 2));
}

/// The result and each row's factor, as functions of `x`. Each one's derivative is made of both. A
/// cotangent that went back through the scaling could overflow.
struct Derivatives {
  Tensor result(const Tensor& x, const Tensor& y, const Tensor& factor) const {
    const auto rule = [*this](AutogradNode& self, std::size_t, const Tensor& cotangent) {
      const Tensor own = self.result();
      const Tensor centered =
          centering == Centering::kYes ? cotangent - mean_of(cotangent) : cotangent;
      return chain(centered - chain(mean_of(chain(cotangent, own)), own),
                   row_factor(self.input(0), tensor::detached(own), self.input(1)));
    };
    return tensor::recorded(y, {&x, &factor}, rule);
  }

  Tensor row_factor(const Tensor& x, const Tensor& y, const Tensor& factor) const {
    const auto rule = [*this](AutogradNode& self, std::size_t, const Tensor& cotangent) {
      const Tensor own = self.result();
      return chain(chain(chain(cotangent, own), own / -rows.length),
                   result(self.input(0), self.input(1), tensor::detached(own)));
    };
    return tensor::recorded(factor, {&x, &y}, rule);
  }

  Tensor mean_of(const Tensor& x) const { return rows.sum(x) / rows.length; }

  ops::Reduction rows;
  Centering centering;
};

}  // namespace

Standardized::Standardized(const Tensor& x, const Shape& axes, double eps, Centering centering)
    : eps_(eps), scale_(scale_for(eps, x.dtype())) {
  const ops::Reduction rows("standardize", x.shape(), axes, true);
  const auto constant = [&node = node_of(x)](Scalar value) {
    return tensor::Internals::make(graph::make_constant(node.device, node.dtype, {}, value),
                                   nullptr);
  };
  const Tensor length = constant(rows.length), scale = constant(scale_);
  const Tensor scaled_eps = constant(eps * scale_ * scale_);
  const auto sum = [&](const Tensor& terms) { return rows.apply(terms, ir::Op::kAdd, 0); };
  // With `eps` in each term none is subnormal, which would be slow.
  const auto squares = [&](const Tensor& scaled) { return sum(kFma(scaled, scaled, scaled_eps)); };
  Tensor factor;
  if (centering == Centering::kYes) {
    const Tensor rough_mean = kRoughMean(sum(x), length);
    const Tensor deviations = kScaledDeviation(x, rough_mean, scale);
    const Tensor total = sum(deviations);
    const Tensor correction = kCorrection(total, length, scale);
    mean_ = kAdd(rough_mean, correction);
    scaled_power_ = kCenteredPower(squares(deviations), total, length);
    factor = kInverseRoot(scaled_power_, scale, scaled_eps);
    values_ = kFma(kSubtract(x, mean_), factor, kOffset(rough_mean, correction, factor));
  } else {
    factor = kInverseRoot(kDivide(squares(kMultiply(x, scale)), length), scale, scaled_eps);
    values_ = kMultiply(x, factor);
  }
  if (tensor::reasons_of(x).levels != 0)
    values_ = Derivatives{rows, centering}.result(x, values_, factor);
}

Tensor Standardized::variance() const { return maximum(scaled_power_ / scale_ / scale_ - eps_, 0); }

}  // namespace frit::internal
