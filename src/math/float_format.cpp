#include "math/float_format.hpp"

namespace frit::math {

Value bits_of(Value x) { return bitcast(x, kFormat[x.dtype()].natural); }

Value sign_bit_of(Value x) { return bits_of(x) & std::uint64_t{1} << (bit_width(x.dtype()) - 1); }

Value with_sign_of(Value x, Value magnitude) {
  return bitcast(bits_of(magnitude) | sign_bit_of(x), x.dtype());
}

Value is_outside(Value x, double lowest) {
  const Bits first = encode(lowest, x.dtype());
  const Bits end = encode(kInfinity, x.dtype());
  // The difference wraps around, so one comparison tests both ends, the sign and NaN.
  return bits_of(x) - first >= end - first;
}

Rounded round_product(Value x, double factor, int bias) {
  // Floats near this one are 1 apart, so adding it rounds, with no conversion that could overflow.
  const double shifter = std::ldexp(1.5, kFormat[x.dtype()].fraction_bits) + bias;
  const Value shifted = fma(x, factor, shifter);
  return {.value = shifted - shifter, .low_bits = bits_of(shifted)};
}

}  // namespace frit::math
