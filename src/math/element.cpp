#include "math/element.hpp"

#include <cmath>

namespace frit::math {
namespace {

/// Truncates and saturates; NaN gives 0.
Value to_integer(Value x, DType to) {
  // The highest value either is a float or rounds up to the first one that is out of range.
  const Value within = cast(max(x, lowest_of(to)), to);
  return select(x != x, 0, select(x >= highest_of(to), highest_of(to), within));
}

/// A float32 that rounds to half precision as `x` itself would. The bits that it cannot hold become
/// a sticky last bit, so that a near tie never becomes an exact one.
Value round_to_odd(Value x) {
  const Value nearest = cast(x, float32);
  if (x.dtype() == float64) {
    const Value back = cast(nearest, float64);
    const Value toward_zero = bitcast(nearest, uint32) - cast(abs(back) > abs(x), uint32);
    return bitcast(toward_zero | cast(back != x, uint32), float32);
  }
  Value shortened = x;
  for (int dropped = 8; is_integer(x.dtype()) && dropped + 16 < bit_width(x.dtype());
       dropped += 8) {
    const std::uint64_t low = (std::uint64_t{1} << dropped) - 1;
    const Value sticky = (x | ((x & low) + low)) & ~low;
    shortened = select(abs(nearest) >= std::ldexp(1.0, dropped + 16), sticky, shortened);
  }
  return cast(shortened, float32);
}

}  // namespace

Value from_half_bits(Value bits, DType half) {
  return half == float16 ? from_float16(bits) : bitcast(cast(bits, uint32) << 16, float32);
}

Value to_half_bits(Value x, DType half) {
  return half == float16 ? to_float16(x) : bits_of_half(round_to_bfloat16(x), half);
}

Value bits_of_half(Value element, DType half) {
  return half == float16 ? to_float16(element) : cast(bitcast(element, uint32) >> 16, uint16);
}

Element make_element(DType dtype, Value x) {
  if (dtype == float16) x = from_float16(to_float16(x));
  if (dtype == bfloat16) x = round_to_bfloat16(x);
  return {dtype, x};
}

Element convert(const Element& x, DType to) {
  const DType ir_dtype = ir_dtype_of(to);
  if (is_complex(to)) {
    return {to, cast(x.re, ir_dtype),
            is_complex(x.dtype) ? cast(x.im, ir_dtype) : lang::constant(ir_dtype, 0)};
  }
  if (is_complex(x.dtype)) return {to, (x.re != 0) | (x.im != 0)};
  if (is_half(to)) return make_element(to, round_to_odd(x.re));
  return {to, is_floating(x.dtype) && is_integer(to) ? to_integer(x.re, to) : cast(x.re, to)};
}

Element reinterpret(const Element& x, DType to) {
  const auto widen = [](Value part) { return cast(bitcast(part, uint32), uint64); };
  const auto narrow = [](Value word) { return bitcast(cast(word, uint32), float32); };
  Value bits = x.re;
  if (x.dtype == bool_) bits = cast(x.re, uint8);
  if (is_half(x.dtype)) bits = bits_of_half(x.re, x.dtype);
  if (is_complex(x.dtype)) bits = widen(x.re) | widen(x.im) << 32;
  if (to == bool_) return {to, bits != 0};
  if (is_half(to)) return {to, from_half_bits(bitcast(bits, uint16), to)};
  if (!is_complex(to)) return {to, bitcast(bits, to)};
  bits = bitcast(bits, uint64);
  return {to, narrow(bits), narrow(bits >> 32)};
}

}  // namespace frit::math
