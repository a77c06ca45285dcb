#include "frit/dtype_info.hpp"

#include <cmath>

#include "base/dtype.hpp"

namespace frit {

FloatInfo finfo(DType dtype) {
  if (!is_inexact(dtype)) fail<TypeError>("finfo: {} is not floating-point. Use iinfo?", dtype);
  const DType real = real_of(dtype);
  const int bias = (1 << (bit_width(real) - fraction_bits(real) - 2)) - 1;
  const double eps = std::ldexp(1.0, -fraction_bits(real));
  const double max = std::ldexp(2 - eps, bias);
  return {bit_width(real), eps, max, -max, std::ldexp(1.0, 1 - bias), real};
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("iinfo: {} is no integer dtype. Use finfo?", dtype);
  return {bit_width(dtype), highest_of(dtype).as<std::uint64_t>(),
          lowest_of(dtype).as<std::int64_t>(), dtype};
}

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_signed_integer(dtype);
  if (kind == "unsigned integer") return is_integer(dtype) && !is_signed_integer(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_floating(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  fail<ValueError>(
      "isdtype: \"{}\" is no kind of dtype. Use bool, signed integer, unsigned integer, integral, "
      "real floating, complex floating or numeric.",
      kind);
}

bool can_cast(DType from, DType to) {
  if (is_integer(from) && is_inexact(to)) return bit_width(from) <= fraction_bits(real_of(to)) + 1;
  const bool clash =
      (from == uint64 && is_signed_integer(to)) || (to == uint64 && is_signed_integer(from));
  return !clash && result_type(from, to) == to;
}

std::vector<DType> dtypes_on(Device device) {
  std::vector<DType> held;
  for (const DType dtype : all_dtypes()) {
    if (device.has_float64() || real_of(dtype) != float64) held.push_back(dtype);
  }
  return held;
}

}  // namespace frit
