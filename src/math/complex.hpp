#pragma once

// Complex arithmetic and functions as programs over real values, so no back end knows of complex
// numbers. They have the branch cuts and special values of the Array API standard, and overflow
// only where their result does.

#include "lang/value.hpp"

namespace frit::math {

/// Both parts are float32, or both float64.
struct Complex {
  lang::Value re;
  lang::Value im;
};

namespace complex {

Complex multiply(Complex a, Complex b);
Complex divide(Complex a, Complex b);
Complex pow(Complex base, Complex exponent);

lang::Value abs(Complex z);
Complex sign(Complex z);
Complex square(Complex z);
Complex reciprocal(Complex z);
Complex sqrt(Complex z);
Complex rsqrt(Complex z);
Complex exp(Complex z);
Complex exp2(Complex z);
Complex expm1(Complex z);
Complex log(Complex z);
Complex log2(Complex z);
Complex log10(Complex z);
Complex log1p(Complex z);
Complex sin(Complex z);
Complex cos(Complex z);
Complex tan(Complex z);
Complex asin(Complex z);
Complex acos(Complex z);
Complex atan(Complex z);
Complex sinh(Complex z);
Complex cosh(Complex z);
Complex tanh(Complex z);
Complex asinh(Complex z);
Complex acosh(Complex z);
Complex atanh(Complex z);

}  // namespace complex
}  // namespace frit::math
