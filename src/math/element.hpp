#pragma once

// Elements of all 15 dtypes, as values of IR dtypes.

#include "math/complex.hpp"

namespace frit::math {

using lang::Value;

/// A half-precision element is a float32 rounded to that type, and a complex one is two parts.
struct Element {
  DType dtype;
  Value re;
  Value im = 0;

  Complex complex() const { return {re, im}; }
};

/// A half-precision element's value from its bits, a uint16, and the reverse, which rounds.
Value from_half_bits(Value bits, DType half);
Value to_half_bits(Value x, DType half);
/// The same for an element, which has been rounded already.
Value bits_of_half(Value element, DType half);

/// The element for a result that was computed in the IR dtype. It rounds to half precision.
Element make_element(DType dtype, Value x);

/// What `astype` does. A complex element becomes a real one only as a bool.
Element convert(const Element& x, DType to);
/// What `bitcast` does, between two different dtypes of one size.
Element reinterpret(const Element& x, DType to);

}  // namespace frit::math
