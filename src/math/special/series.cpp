#include "math/special/series.hpp"

#include <cmath>
#include <vector>

#include "math/float_format.hpp"
#include "math/polynomial.hpp"

namespace frit::math {

// The variable is x / reach, so that no coefficient underflows.
Value derivative_by_series(int order, Value x, double reach, FunctionRef<double(double)> growth) {
  const int first_power = order % 2;
  double term = first_power == 0 ? 1 : reach;
  for (int m = 0; m < order; m += 2) term *= growth(m);
  const double negligible = std::ldexp(std::abs(term), -kFormat[x.dtype()].fraction_bits - 2);
  std::vector<double> terms;
  for (int power = first_power; std::abs(term) > negligible; power += 2) {
    terms.push_back(term);
    term *= growth(order + power) * reach * reach / ((power + 1) * (power + 2));
  }
  const Value t = x * (1 / reach);
  const Value even = polynomial(t * t, terms);
  return first_power == 0 ? even : x * (even * (1 / reach));
}

}  // namespace frit::math
