#include "math/polynomial.hpp"

#include "math/float_format.hpp"

namespace frit::math {

Value polynomial(Value x, Coefficients coefficients) {
  Value sum = coefficients.back();
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

Value odd_piecewise(Value x, const OddPieces& pieces) {
  const Value a = min(pieces.limit, abs(x));  // In this order, NaN gets through.
  const Value selector = bits_of(polynomial(a, pieces.selector));
  const Value piece = cast(pieces.shift == 0 ? selector : selector >> pieces.shift, uint32);
  const std::size_t count = pieces.centers.size(), degree = pieces.terms.size() / count - 1;
  const auto term = [&](std::size_t power) {
    return lookup(pieces.terms.subspan(power * count, count), x.dtype(), piece);
  };

  const Value t = a - lookup(pieces.centers, x.dtype(), piece);
  Value higher_terms = term(degree);
  for (std::size_t i = degree - 1; i > 0; --i) higher_terms = fma(higher_terms, t, term(i));
  // The largest term must come last and without error. On the first piece it is t, and the constant
  // term is 0. On the others it is the constant term, which t never reaches.
  const Value largest_term = max(term(0), t);
  return with_sign_of(x, fma(higher_terms, t, largest_term));
}

}  // namespace frit::math
