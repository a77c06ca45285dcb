#include "frit/stacking.hpp"

#include <algorithm>
#include <string_view>

#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

Tensor with_rank_at_least(const Tensor& x, std::int64_t rank) {
  if (x.ndim() >= rank) return x;
  const Shape added = Shape::filled(static_cast<std::size_t>(rank - x.ndim()), 1);
  return reshape(x, replace_axes(x.shape(), 0, 0, added));
}

Tensor join_as(std::string_view op, std::vector<Tensor> parts, std::int64_t least_rank,
               const ConcatenateOptions& options) {
  for (Tensor& part : parts) {
    if (options.dtype) {
      ops::check_kind_fits(op, part.dtype(), *options.dtype);
      part = astype(part, *options.dtype);
    }
    part = with_rank_at_least(part, least_rank);
  }
  return concat(parts, {options.axis});
}

}  // namespace

Tensor array(const Tensor& x, const ArrayOptions& options) {
  if (options.ndmin > static_cast<std::int64_t>(kMaxRank))
    fail<ValueError>("array: ndmin is {}, but the most axes are {}.", options.ndmin, kMaxRank);
  return with_rank_at_least(asarray(x, {options.dtype, options.device}), options.ndmin);
}

Tensor concatenate(const std::vector<Tensor>& tensors, const ConcatenateOptions& options) {
  return join_as("concatenate", tensors, 0, options);
}

Tensor hstack(const std::vector<Tensor>& tensors, const StackingOptions& options) {
  const bool has_columns = !tensors.empty() && tensors[0].ndim() > 1;
  return join_as("hstack", tensors, 1, {has_columns ? 1 : 0, options.dtype});
}

Tensor vstack(const std::vector<Tensor>& tensors, const StackingOptions& options) {
  return join_as("vstack", tensors, 2, {0, options.dtype});
}

Tensor column_stack(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> columns = tensors;
  for (Tensor& each : columns) {
    if (each.ndim() < 2) each = reshape(each, {each.size(), 1});
  }
  return concat(columns, {.axis = 1});
}

}  // namespace frit
