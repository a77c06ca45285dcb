// The chain rule for element-wise operations. Complex gradients follow PyTorch's convention: a
// cotangent is multiplied by the conjugate of the derivative.

#include "frit/creation.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

Complex unless_zero(Complex change, Complex result) {
  const Value is_zero = (change.re == 0) & (change.im == 0);
  return {select(is_zero, 0, result.re), select(is_zero, 0, result.im)};
}

const Elementwise kChain = Binary{
    .name = "chain",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value change,
                  Value derivative) { return select(change == 0, 0, change * derivative); },
    // Differentiated as a product: as a select, it would lose higher derivatives at a zero change.
    .partials = {[](const At& at) { return chain(at.change, at.b); },
                 [](const At& at) { return chain(at.a, at.change); }},
    .complex =
        [](Complex change, Complex derivative) {
          return unless_zero(change, math::complex::multiply(change, derivative));
        },
};

const Elementwise kChainOver = Binary{
    .name = "chain_over",
    .accepts = Accepts::kAsFloats,
    .formula = [](Value change, Value divisor) { return select(change == 0, 0, change / divisor); },
    .partials = {[](const At& at) { return chain_over(at.change, at.b); },
                 [](const At& at) { return -chain_over(chain(at.y, at.change), at.b); }},
    .complex =
        [](Complex change, Complex divisor) {
          return unless_zero(change, math::complex::divide(change, divisor));
        },
};

Tensor widen(const Tensor& x) { return astype(x, widened(x.dtype())); }

}  // namespace

Tensor conj_if_complex(const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : x; }

Tensor chain(const Operand& change, const Operand& derivative) {
  return kChain(change, derivative);
}

Tensor chain_over(const Operand& change, const Operand& divisor) {
  return kChainOver(change, divisor);
}

Tensor unit_derivative(const Tensor& x, const Tensor&) { return ones_like(x); }
Tensor zero_derivative(const Tensor& x, const Tensor&) { return zeros_like(x); }
Tensor unchanged(const At& at) { return at.change; }
Tensor flat(const At& at) { return zeros_like(at.change); }

Tensor Elementwise::apply_partial(std::size_t input, const At& at) const {
  if (const auto* op = std::get_if<Unary>(&definition_)) {
    const Derivative derivative = is_complex(at.a.dtype()) && op->complex_derivative != nullptr
                                      ? op->complex_derivative
                                      : op->derivative;
    if (derivative != nullptr) return chain(at.change, derivative(at.a, at.y));
    if (op->inverse_derivative != nullptr)
      return chain_over(at.change, op->inverse_derivative(at.a, at.y));
  } else {
    const auto* binary = std::get_if<Binary>(&definition_);
    const Partial partial = binary != nullptr ? binary->partials[input]
                                              : std::get<Ternary>(definition_).partials[input];
    if (partial != nullptr) return partial(at);
  }
  fail<TypeError>("{}: has no derivative. Apply stop_gradient to its operands.", name());
}

Tensor Elementwise::pull_back(tensor::AutogradNode& self, std::size_t input,
                              const Tensor& cotangent) const {
  const auto operand = [&](std::size_t i) { return i < arity() ? widen(self.input(i)) : Tensor(); };
  const At at{conj_if_complex(widen(cotangent)), operand(0), operand(1), operand(2),
              widen(self.result())};
  Tensor result = conj_if_complex(apply_partial(input, at));
  const auto* unary = std::get_if<Unary>(&definition_);
  if (unary != nullptr && unary->conjugate_derivative != nullptr && is_complex(at.a.dtype())) {
    result += chain(at.change, unary->conjugate_derivative(at.a, at.y));
  }
  const tensor::Saved& saved = self.inputs[input];
  return as_cotangent_of(sum_to_shape(result, saved.shape()), saved.dtype());
}

}  // namespace frit::ops
