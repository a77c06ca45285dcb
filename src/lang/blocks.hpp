#pragma once

// The floats of a quantised block (base/block_formats.hpp), from their bits as int32.

#include "lang/value.hpp"

namespace frit::lang {

inline Value half_from_bits(Value bits) { return from_float16(cast(bits, uint16)); }

inline Value power_of_two_from_byte(Value exponent) {
  return bitcast(select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23), float32);
}

}  // namespace frit::lang
