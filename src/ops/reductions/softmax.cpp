// Sums of exponentials. A row is first shifted so that its largest element is 0. The results do not
// depend on the shift, so it counts as a constant in derivatives.

#include <limits>

#include "frit/elementwise.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using ops::Reduction;

Tensor as_wide_reals(std::string_view op, const Tensor& x) {
  ops::check_real(op, x.dtype());
  return ops::as_wide_inexact(x);
}

/// Integers are measured from the largest in their row, so that floats need hold only their spread.
Tensor as_logits(std::string_view op, const Tensor& x, const Reduction& rows) {
  if (!is_integer(x.dtype())) return as_wide_reals(op, x);
  const Tensor depths = rows.apply(x, ir::Op::kMax, 0) - x;
  return 0 - astype(astype(depths, unsigned_of_size(size_of(x.dtype()))), default_dtype());
}

Tensor largest(const Tensor& x, const Reduction& rows) {
  return rows.apply(x, ir::Op::kMax, -std::numeric_limits<double>::infinity());
}

}  // namespace

Tensor softmax(const Tensor& x, const RowOptions& options) {
  const Reduction rows("softmax", x.shape(), options.axis, true);
  const Tensor wide = as_logits("softmax", x, rows);
  const Tensor terms = exp(tensor::detached(wide) - largest(wide, rows));
  // This needs only the result, and unlike the quotient's own rule it does not divide.
  const auto rule = [rows](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
    const Tensor y = self.result();
    return ops::chain(cotangent - rows.sum(ops::chain(cotangent, y)), y);
  };
  return astype(tensor::recorded(terms / rows.sum(terms), {&wide}, rule, tensor::Reads::kResult),
                ops::inexact_for(x.dtype()));
}

Tensor log_softmax(const Tensor& x, const RowOptions& options) {
  const Reduction rows("log_softmax", x.shape(), options.axis, true);
  const Tensor wide = as_logits("log_softmax", x, rows);
  const Tensor shifted = wide - largest(wide, rows);
  return astype(shifted - log(rows.sum(exp(shifted))), ops::inexact_for(x.dtype()));
}

Tensor logsumexp(const Tensor& x, const RowReduceOptions& options) {
  const Reduction rows("logsumexp", x.shape(), options.axis, true);
  const Tensor wide = as_wide_reals("logsumexp", x);
  const Tensor top = largest(wide, rows);
  const Tensor shift = where(isinf(top), 0, top);
  const Tensor result = shift + log(rows.sum(exp(wide - shift)));
  return rows.shaped(astype(result, ops::inexact_for(x.dtype())), options.keepdims);
}

}  // namespace frit
