// Choosing the larger or the smaller.

#include <limits>

#include "math/float_format.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/elementwise/folds.hpp"

namespace frit {
namespace ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// `max` and `min` give their second operand for a tie or a NaN. A tie of zeros is settled by the
// sign of `b`, which is also that of the result wherever it is copied. So a constant `b` costs
// little.
Value larger(Value a, Value b) {
  if (!is_floating(a.dtype())) return max(a, b);
  const Value kept = math::bits_of(max(b, a)) & ~math::sign_bit_of(-b);
  return bitcast(kept | select(b != b, math::bits_of(b), 0), a.dtype());
}

Value smaller(Value a, Value b) {
  if (!is_floating(a.dtype())) return min(a, b);
  const Value mask = select(b != b, math::bits_of(b), math::sign_bit_of(b));
  return bitcast(math::bits_of(min(b, a)) | mask, a.dtype());
}

/// The part of the change that goes to one operand of a maximum or a minimum. Ties split it.
Tensor unless(const Tensor& lost, const At& at) {
  return where(lost, 0, where(at.a == at.b, at.change * 0.5, at.change));
}

const Elementwise kMaximum = Binary{
    .name = "maximum",
    .summary = "The larger operand; NaN wins, and -0 is below +0.",
    .accepts = Accepts::kAnything,
    .chooses = true,
    .formula = larger,
    .partials = {[](const At& at) { return unless(at.a < at.b, at); },
                 [](const At& at) { return unless(at.b < at.a, at); }},
};

const Elementwise kMinimum = Binary{
    .name = "minimum",
    .summary = "The smaller operand; NaN wins, and -0 is below +0.",
    .accepts = Accepts::kAnything,
    .chooses = true,
    .formula = smaller,
    .partials = {[](const At& at) { return unless(at.a > at.b, at); },
                 [](const At& at) { return unless(at.b > at.a, at); }},
};

/// Integers are not made floats just to be compared with an infinite bound.
Tensor clip_with_open_side(std::span<const Operand> operands) {
  const Operand& x = operands[0];
  const auto is_open = [&](std::size_t i, double infinity) {
    return operands[i].tensor() == nullptr && operands[i].scalar().as<double>() == infinity;
  };
  if (!is_integer(x.tensor() != nullptr ? x.tensor()->dtype() : x.scalar().held_as())) return {};
  if (is_open(1, -kInfinity)) return minimum(x, is_open(2, kInfinity) ? x : operands[2]);
  return is_open(2, kInfinity) ? maximum(x, operands[1]) : Tensor();
}

const Elementwise kClip = Ternary{
    .name = "clip",
    .summary = "The first operand kept between the bounds; NaN wins.",
    .parameters = {{{}, {"min", -kInfinity}, {"max", kInfinity}}},
    .accepts = Accepts::kNumbers,
    .chooses = true,
    .formula = [](Value x, Value low, Value high) { return smaller(larger(x, low), high); },
    .partials = {[](const At& at) { return where(at.a >= at.b && at.a <= at.c, at.change, 0); },
                 [](const At& at) { return where(at.a < at.b && at.b <= at.c, at.change, 0); },
                 [](const At& at) { return where(at.a > at.c || at.b > at.c, at.change, 0); }},
    .shortcut = clip_with_open_side,
};

const Elementwise kRelu = Unary{
    .name = "relu",
    .summary = "The operand where it is positive, and 0 elsewhere; NaN stays.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return select(x <= 0, 0, x); },
    .derivative = [](const Tensor& x, const Tensor&) { return astype(x > 0, x.dtype()); },
};

const Elementwise kLeakyRelu = Binary{
    .name = "leaky_relu",
    .summary = "The operand where it is positive, and that times negative_slope elsewhere.",
    .parameters = {{{}, {"negative_slope", 0.01}}},
    .accepts = Accepts::kAsFloats,
    .formula = [](Value x, Value slope) { return select(x > 0, x, x * slope); },
    .partials = {[](const At& at) { return chain(at.change, where(at.a > 0, 1, at.b)); },
                 [](const At& at) { return chain(at.change, where(at.a > 0, 0, at.a)); }},
};

}  // namespace

const graph::Formula& maximum_formula() { return kMaximum; }
const graph::Formula& minimum_formula() { return kMinimum; }

}  // namespace ops

Tensor maximum(const Operand& a, const Operand& b) { return ops::kMaximum(a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return ops::kMinimum(a, b); }
Tensor clip(const Operand& x, const Operand& min, const Operand& max) {
  return ops::kClip(x, min, max);
}
Tensor relu(const Tensor& x) { return ops::kRelu(x); }
Tensor leaky_relu(const Operand& x, const Operand& negative_slope) {
  return ops::kLeakyRelu(x, negative_slope);
}

}  // namespace frit
