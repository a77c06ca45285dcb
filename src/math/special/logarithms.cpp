#include "math/functions.hpp"
#include "math/logarithm.hpp"
#include "math/special/functions.hpp"

namespace frit::math {

// The distance m from the nearer end is exact, and so is 1 - 2 m where the result is small.
Value logit(Value p) {
  const Value m = min(1 - p, p);
  const Value size = select_rarely(~(m > 0x1p-100), -log(m), log1p_of_moderate(fma(-2, m, 1) / m));
  return select(p < 0.5, -size, size);
}

Value xlogy(Value a, Value b) { return select((a == 0) & (b == b), 0, a * log(b)); }

}  // namespace frit::math
