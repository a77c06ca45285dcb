// Rounding to a decimal place.

#include <cmath>
#include <cstdint>
#include <limits>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// Exactly, which a detour through floats would not be.
Tensor round_integers(const Tensor& x, std::int64_t decimals) {
  if (decimals < -std::numeric_limits<std::int64_t>::digits10) return zeros_like(x);
  std::int64_t unit = 1;
  for (std::int64_t place = 0; place > decimals; --place) unit *= 10;
  const Tensor wide = astype(x, x.dtype() == uint64 ? uint64 : int64);
  const Tensor units = floor_divide(wide, unit);
  const Tensor goes_up = remainder(wide, unit) + (units & 1) > unit / 2;
  return astype((units + goes_up) * unit, x.dtype());
}

/// As NumPy does, except where the scale or a scaled element overflows.
Tensor round_floats(const Tensor& x, std::int64_t decimals) {
  const Tensor wide = astype(x, widened(x.dtype()));
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Tensor units = round(decimals > 0 ? wide * scale : wide / scale);
  const Tensor rounded = decimals > 0 ? units / scale : where(units == 0, units, units * scale);
  return astype(where(isfinite(units), rounded, wide), x.dtype());
}

}  // namespace

Tensor around(const Tensor& x, std::int64_t decimals) {
  ops::check_numeric("around", x.dtype());
  if (decimals == 0 || (decimals > 0 && is_integer(x.dtype()))) return round(x);
  if (is_integer(x.dtype())) return round_integers(x, decimals);
  if (is_floating(x.dtype())) return round_floats(x, decimals);
  return ops::from_parts(round_floats(real(x), decimals), round_floats(imag(x), decimals));
}

}  // namespace frit
