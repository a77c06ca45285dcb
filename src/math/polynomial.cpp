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
  const auto pick = [&](const PerPiece& entries) { return lookup(entries, x.dtype(), piece); };

  const Value t = a - pick(pieces.centers);
  Value higher_terms = pick(pieces.terms.back());
  for (std::size_t i = pieces.terms.size() - 2; i > 0; --i) {
    higher_terms = fma(higher_terms, t, pick(pieces.terms[i]));
  }
  // The largest term must come last and without error. On the first piece it is t, and the constant
  // term is 0. On the others it is the constant term, which t never reaches.
  const Value largest_term = max(pick(pieces.terms.front()), t);
  return with_sign_of(x, fma(higher_terms, t, largest_term));
}

}  // namespace frit::math
