#include <algorithm>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/matrices.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// Where a diagonal lies in a tensor.
struct DiagonalPlace {
  DiagonalPlace(std::string_view op, const Shape& whole, const DiagonalOptions& options) {
    if (whole.size() < 2) fail<ValueError>("{}: needs two axes, but the shape is {}.", op, whole);
    const AxisSet others = ~normalize_axes(op, {options.axis1, options.axis2}, whole);
    const std::size_t rows = normalize_axis(op, options.axis1, whole);
    const std::size_t columns = normalize_axis(op, options.axis2, whole);
    const std::int64_t offset = std::clamp(options.offset, -whole[rows], whole[columns]);
    const std::int64_t row = std::max<std::int64_t>(-offset, 0), column = row + offset;
    const std::int64_t length = std::min(whole[rows] - row, whole[columns] - column);
    const Strides strides = contiguous_layout(whole).strides;
    shape = select_axes(whole, others);
    shape.push_back(length);
    layout.strides = select_axes(strides, others);
    layout.strides.push_back(length > 1 ? strides[rows] + strides[columns] : 0);
    layout.offset = length > 0 ? row * strides[rows] + column * strides[columns] : 0;
  }

  Shape shape;
  Layout layout;
};

Tensor diagonal_of(std::string_view op, const Tensor& x, const DiagonalOptions& options) {
  const DiagonalPlace place(op, x.shape(), options);
  return ops::extract(x, place.shape, place.layout);
}

}  // namespace

Tensor diagonal(const Tensor& x, const DiagonalOptions& options) {
  return diagonal_of("diagonal", x, options);
}

Tensor trace(const Tensor& x, const TraceOptions& options) {
  return sum(diagonal_of("trace", x, {options.offset, options.axis1, options.axis2}),
             {.axis = -1, .dtype = options.dtype});
}

Tensor diag(const Tensor& x, const DiagOptions& options) {
  if (x.ndim() == 2) return diagonal(x, {.offset = options.k});
  if (x.ndim() != 1) {
    fail<ValueError>("diag: takes a vector or a matrix, not shape {}. For a batch, use diagonal.",
                     x.shape());
  }
  constexpr std::int64_t kPastAnyMatrix = std::int64_t{1} << 40;
  const std::int64_t k = std::clamp(options.k, -kPastAnyMatrix, kPastAnyMatrix);
  const Shape shape = Shape::filled(2, x.size() + std::max(k, -k));
  check_shape("diag", shape);
  Tensor blank = zeros(shape, {x.dtype(), x.device()});
  if (x.size() == 0) return blank;
  return ops::overwrite(blank, x, DiagonalPlace("diag", shape, {.offset = k}).layout);
}

}  // namespace frit
