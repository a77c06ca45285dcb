// cross, outer, diagonal and trace.

#include "frit/linalg.hpp"
#include "frit/matrices.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/linalg/functions/small.hpp"
#include "ops/linalg/operands.hpp"

namespace frit::ops::matrices {
namespace {

/// Of columns with three rows.
Tensor cross_columns(const Tensor& a, const Tensor& b) {
  const auto part = [](const Tensor& x, int i) {
    return narrow(tensor::detached(x), -2, i % 3, 1);
  };
  Tensors entries;
  for (int i = 0; i < 3; ++i)
    entries.push_back(part(a, i + 1) * part(b, i + 2) - part(a, i + 2) * part(b, i + 1));
  const auto rule = [](tensor::AutogradNode& self, std::size_t input, const Tensor& cotangent) {
    const Tensor other = conj_if_complex(self.input(1 - input));
    return sum_to_shape(
        input == 0 ? cross_columns(other, cotangent) : cross_columns(cotangent, other),
        self.inputs[input].shape());
  };
  return tensor::recorded(small::assemble(entries, 3), {&a, &b}, rule, tensor::Reads::kOtherFactor);
}

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor cross(const Tensor& a, const Tensor& b, const CrossOptions& options) {
  constexpr std::string_view kOp = "cross";
  const DType dtype = ops::bilinear_dtype(kOp, a, b);
  const auto as_columns = [&](const Tensor& x) {
    if (x.shape()[normalize_axis(kOp, options.axis, x.shape())] != 3) {
      fail<ValueError>("{}: axis {} of shape {} must have 3 elements.", kOp, options.axis,
                       x.shape());
    }
    return expand_dims(moveaxis(astype(x, widened(dtype)), options.axis, -1), -1);
  };
  const Tensor left = as_columns(a), right = as_columns(b);
  if (!try_to_broadcast(left.shape(), right.shape()))
    fail<ValueError>("{}: shapes {} and {} do not broadcast.", kOp, a.shape(), b.shape());
  return astype(moveaxis(squeeze(cross_columns(left, right), -1), -1, options.axis), dtype);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  if (a.ndim() != 1 || b.ndim() != 1)
    fail<ValueError>("outer: shapes {} and {} must each have one axis.", a.shape(), b.shape());
  return frit::outer(a, b);
}

Tensor diagonal(const Tensor& x, const DiagonalOptions& options) {
  check_matrices("diagonal", x);
  return frit::diagonal(x, {options.offset, -2, -1});
}

Tensor trace(const Tensor& x, const TraceOptions& options) {
  check_matrices("trace", x);
  return frit::trace(x, {options.offset, -2, -1, options.dtype});
}

}  // namespace frit::linalg
