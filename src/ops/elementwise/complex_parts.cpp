#include "frit/creation.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kConj = Unary{
    .name = "conj",
    .summary = "The complex conjugate.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return x; },
    .derivative = unit_derivative,
    .complex = [](Complex z) { return Complex{z.re, -z.im}; },
    .complex_derivative = zero_derivative,
    .conjugate_derivative = unit_derivative,
};

const Elementwise kReal = Unary{
    .name = "real",
    .summary = "The real part.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return x; },
    .derivative = unit_derivative,
    .complex_to_real = [](Complex z) { return z.re; },
};

// A real result changes by the real part of the derivative times the change.
const Elementwise kImag = Unary{
    .name = "imag",
    .summary = "The imaginary part.",
    .accepts = Accepts::kNumbers,
    .formula = [](Value x) { return lang::constant(x.dtype(), 0); },
    .derivative = zero_derivative,
    .complex_to_real = [](Complex z) { return z.im; },
    .complex_derivative = [](const Tensor& z,
                             const Tensor&) { return full_like(z, Scalar::from_parts(0, -1)); },
};

const BareFormula kJoining("complex", [](Elements parts, DType result) {
  return math::Element{result, parts[0].re, parts[1].re};
});

}  // namespace

Tensor from_parts(const Tensor& re, const Tensor& im) {
  return tensor::recorded(apply_formula(kJoining, complex_of(re.dtype()), re.shape(), re, im),
                          {&re, &im},
                          [](tensor::AutogradNode&, std::size_t input, const Tensor& cotangent) {
                            return input == 0 ? real(cotangent) : imag(cotangent);
                          });
}

}  // namespace ops

Tensor conj(const Tensor& x) { return ops::kConj(x); }
Tensor real(const Tensor& x) { return ops::kReal(x); }
Tensor imag(const Tensor& x) { return ops::kImag(x); }

}  // namespace frit
