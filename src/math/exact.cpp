// Functions of floats that need no rounding.

#include <cmath>

#include "math/element.hpp"
#include "math/float_format.hpp"
#include "math/functions.hpp"

namespace frit::math {

Value copy_sign(Value magnitude, Value sign) { return with_sign_of(sign, abs(magnitude)); }

// With 0.5 itself, the sum for the float just below it would round up to 1.
Value round_away(Value x) {
  const double almost_half =
      x.dtype() == float32 ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  return trunc(x + copy_sign(lang::constant(x.dtype(), almost_half), x));
}

// Neighbouring floats of one sign have neighbouring bits.
Value next_after(Value x, Value toward, DType dtype) {
  const Value start = select(x == 0, copy_sign(x, toward), x);
  const Value bits = is_half(dtype) ? to_half_bits(start, dtype) : bits_of(start);
  const Value grows = (x == 0) | ((toward > x) == (x > 0));
  const Value next = select(grows, bits + 1, bits - 1);
  const Value stepped = is_half(dtype) ? from_half_bits(next, dtype) : bitcast(next, dtype);
  return select((x != x) | (toward != toward), x + toward, select(x == toward, toward, stepped));
}

}  // namespace frit::math
