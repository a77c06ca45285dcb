#include "frit/creation.hpp"
#include "frit/dtype_info.hpp"
#include "frit/numerics.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "ops/precision.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// The operand in a dtype in which a tolerance does not vanish, and plain integers fit. A number is
/// rounded like a tensor of floats beside it, and otherwise keeps its digits.
Tensor for_comparing(const Operand& x, const Operand& other) {
  if (!ops::is_number(x)) {
    const DType dtype = x.tensor()->dtype();
    return astype(*x.tensor(), is_inexact(dtype) || dtype == uint64 ? widened(dtype) : int64);
  }
  const Scalar number = ops::number_of(x);
  const DType precise = is_complex(number.held_as()) ? complex128 : float64;
  if (ops::is_number(other)) return asarray(number, {precise, "cpu"});
  const Device device = other.tensor()->device();
  const DType given = other.tensor()->dtype();
  const DType beside = is_inexact(given) ? given : for_comparing(other, x).dtype();
  if (!is_inexact(given) && is_inexact(number.held_as()))
    return asarray(number, {precise, ops::precise_device(device)});
  const Tensor rounded = asarray(number, {promote(beside, number), device});
  return astype(rounded, widened(rounded.dtype()));
}

/// For integers it is exact, and does not wrap.
Tensor distance_between(const Tensor& a, const Tensor& b) {
  if (is_inexact(a.dtype())) return abs(a - b);
  return astype(maximum(a, b) - minimum(a, b), uint64);
}

}  // namespace

Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  const bool has_a = !ops::is_number(a), has_b = !ops::is_number(b);
  if (has_a && has_b) ops::check_same_device("isclose", *a.tensor(), *b.tensor());
  Tensor x = for_comparing(a, b), y = for_comparing(b, a);
  ops::common_shape("isclose", x.shape(), y.shape());
  if (x.dtype() != y.dtype() && !(is_inexact(x.dtype()) && is_inexact(y.dtype()))) {
    x = ops::in_double(x);
    y = ops::in_double(y);
  }
  const Tensor size = abs(ops::as_wide_inexact(y));
  const Tensor allowed = options.atol.operand() + options.rtol.operand() * size;
  Tensor is_close = (distance_between(x, y) <= allowed && isfinite(y)) || x == y;
  if (options.equal_nan) is_close = is_close || (isnan(x) && isnan(y));
  return is_close.to_device(has_a   ? a.tensor()->device()
                            : has_b ? b.tensor()->device()
                                    : default_device());
}

Tensor allclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return all(isclose(a, b, options));
}

Tensor array_equal(const Tensor& a, const Tensor& b, const ArrayEqualOptions& options) {
  ops::check_same_device("array_equal", a, b);
  if (a.shape() != b.shape()) return full({}, false, {.device = a.device()});
  return all(options.equal_nan ? a == b || (a != a && b != b) : a == b);
}

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  if (!is_inexact(x.dtype())) return internal::unchanged(x);
  if (is_complex(x.dtype()))
    return ops::from_parts(nan_to_num(real(x), options), nan_to_num(imag(x), options));
  const FloatInfo range = finfo(x.dtype());
  const Tensor high = where(x == highest_of(x.dtype()), options.posinf.value_or(range.max), x);
  const Tensor low = where(x == lowest_of(x.dtype()), options.neginf.value_or(range.min), high);
  return where(isnan(x), options.nan, low);
}

}  // namespace frit
