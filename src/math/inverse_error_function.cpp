#include "math/generated/inverse_error_function.hpp"

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/logarithm.hpp"
#include "math/polynomial.hpp"

namespace frit::math {

// The variables are those of Giles, "Approximating the erfinv function". With w = -log(1 - x^2),
// erfinv(x) / x is smooth in w, and erfinv(x) approaches sqrt(w) as x approaches 1.
Value erfinv(Value x) {
  const DType dtype = x.dtype();
  const Value gap = fma(-x, x, 1);
  const Value w = -log(gap);
  const Value body = x * polynomial(w - kErfinvBodyCenter[dtype], kErfinvBody[dtype]);

  const Value s = sqrt(w);
  const Value tail = s + polynomial(s - kErfinvTailCenter[dtype], kErfinvTail[dtype]);
  return select_rarely(w > kErfinvBodyLimit[dtype],
                       with_sign_of(x, select(gap == 0, kInfinity, tail)), body);
}

}  // namespace frit::math
