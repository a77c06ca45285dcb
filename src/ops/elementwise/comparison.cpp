#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kEqual = Binary{
    .name = "equal",
    .summary = "Whether the operands are equal.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a == b; },
    .complex_to_real = [](Complex a, Complex b) { return (a.re == b.re) & (a.im == b.im); },
};

const Elementwise kNotEqual = Binary{
    .name = "not_equal",
    .summary = "Whether the operands differ.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a != b; },
    .complex_to_real = [](Complex a, Complex b) { return (a.re != b.re) | (a.im != b.im); },
};

const Elementwise kLess = Binary{
    .name = "less",
    .summary = "Whether the first operand is below the second.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a < b; },
};

const Elementwise kLessEqual = Binary{
    .name = "less_equal",
    .summary = "Whether the first operand is at most the second.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a <= b; },
};

const Elementwise kGreater = Binary{
    .name = "greater",
    .summary = "Whether the first operand is above the second.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a > b; },
};

const Elementwise kGreaterEqual = Binary{
    .name = "greater_equal",
    .summary = "Whether the first operand is at least the second.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return a >= b; },
};

const Elementwise kIsnan = Unary{
    .name = "isnan",
    .summary = "Whether the operand is NaN.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value x) { return x != x; },
    .complex_to_real = [](Complex z) { return (z.re != z.re) | (z.im != z.im); },
};

Value is_infinite(Value x) {
  return is_floating(x.dtype()) ? abs(x) == highest_of(x.dtype()) : lang::constant(bool_, false);
}

Value is_finite(Value x) {
  return is_floating(x.dtype()) ? abs(x) < highest_of(x.dtype()) : lang::constant(bool_, true);
}

const Elementwise kIsinf = Unary{
    .name = "isinf",
    .summary = "Whether the operand is infinite.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = is_infinite,
    .complex_to_real = [](Complex z) { return is_infinite(z.re) | is_infinite(z.im); },
};

const Elementwise kIsfinite = Unary{
    .name = "isfinite",
    .summary = "Whether the operand is neither infinite nor NaN.",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = is_finite,
    .complex_to_real = [](Complex z) { return is_finite(z.re) & is_finite(z.im); },
};

const Elementwise kSignbit = Unary{
    .name = "signbit",
    .summary = "Whether the operand's sign bit is set, as it is for -0.",
    .accepts = Accepts::kNumbers,
    .gives_bool = true,
    .formula =
        [](Value x) {
          return (is_floating(x.dtype()) ? bitcast(x, signed_of_size(size_of(x.dtype()))) : x) < 0;
        },
};

const Elementwise kWhere = Ternary{
    .name = "where",
    .summary = "The second operand where the first holds, and the third elsewhere.",
    .accepts = Accepts::kAnything,
    .has_condition = true,
    .chooses = true,
    .formula = lang::select,
    .partials = {nullptr, [](const At& at) { return where(at.a, at.change, 0); },
                 [](const At& at) { return where(at.a, 0, at.change); }},
    .reads = tensor::Reads::kNone,
    .complex =
        [](Complex condition, Complex a, Complex b) {
          return Complex{select(condition.re, a.re, b.re), select(condition.re, a.im, b.im)};
        },
};

}  // namespace
}  // namespace ops

Tensor equal(const Operand& a, const Operand& b) { return ops::kEqual(a, b); }
Tensor not_equal(const Operand& a, const Operand& b) { return ops::kNotEqual(a, b); }
Tensor less(const Operand& a, const Operand& b) { return ops::kLess(a, b); }
Tensor less_equal(const Operand& a, const Operand& b) { return ops::kLessEqual(a, b); }
Tensor greater(const Operand& a, const Operand& b) { return ops::kGreater(a, b); }
Tensor greater_equal(const Operand& a, const Operand& b) { return ops::kGreaterEqual(a, b); }
Tensor isnan(const Tensor& x) { return ops::kIsnan(x); }
Tensor isinf(const Tensor& x) { return ops::kIsinf(x); }
Tensor isfinite(const Tensor& x) { return ops::kIsfinite(x); }
Tensor signbit(const Tensor& x) { return ops::kSignbit(x); }
Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  return ops::kWhere(condition, a, b);
}

}  // namespace frit
