// Attention in ordinary operations.

#include "ops/attention/scores.hpp"

#include <limits>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using internal::Visibility;

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// The extent of an axis that is counted from the end.
std::int64_t extent(const Tensor& x, std::int64_t axis) { return *(x.shape().end() + axis); }

/// Which columns each query sees, by position alone; undefined for all.
Tensor visible_by_position(const Tensor& scores, const Visibility& visibility) {
  if (!visibility.is_causal && !visibility.is_padded) return {};
  const CreationOptions positions{int32, scores.device()};
  const Tensor columns = arange(extent(scores, -1), positions);
  const Tensor keys = astype(visibility.keys, int32);
  if (!visibility.is_causal) return columns < keys;
  const Tensor rows = expand_dims(arange(extent(scores, -2), positions), -1);
  return columns < minimum(rows + astype(visibility.earlier + 1, int32), keys);
}

/// Undefined if all are.
Tensor find_visible(const Tensor& scores, const Visibility& visibility) {
  Tensor visible = visible_by_position(scores, visibility);
  const Tensor& mask = visibility.mask;
  if (!mask.defined()) return visible;
  const Tensor allowed = mask.dtype() == bool_ ? mask : mask != kNever;
  return visible.defined() ? visible && allowed : allowed;
}

Tensor hide(Tensor scores, const Tensor& mask, const Tensor& visible) {
  if (mask.defined() && mask.dtype() != bool_) scores = scores + astype(mask, scores.dtype());
  return visible.defined() ? where(visible, scores, kNever) : scores;
}

}  // namespace

Tensor ops::with_heads(const Tensor& x, std::int64_t heads) {
  Shape shape = x.shape();
  *(shape.end() - 2) = extent(x, -3) * extent(x, -2) / heads;
  *(shape.end() - 3) = heads;
  return reshape(x, shape);
}

Tensor ops::masked_scores(const Tensor& scores, const Visibility& visibility) {
  return hide(scores, visibility.mask, find_visible(scores, visibility));
}

Tensor ops::where_visible(const Tensor& x, const Visibility& visibility) {
  const Tensor visible = find_visible(x, visibility);
  return visible.defined() ? where(visible, x, 0) : x;
}

Tensor internal::grouped_matmul(const Tensor& a, const Tensor& b) {
  const Tensor product = matmul(ops::with_heads(a, extent(b, -3)), b);
  Shape shape = product.shape();
  *(shape.end() - 3) = extent(a, -3);
  *(shape.end() - 2) = extent(a, -2);
  return reshape(product, shape);
}

Tensor internal::attention_weights(const Tensor& scores, const Visibility& visibility) {
  const Tensor visible = find_visible(scores, visibility);
  Tensor weights = softmax(hide(scores, visibility.mask, visible));
  if (!visibility.mask.defined()) return weights;
  return where(any(visible, {.axis = -1, .keepdims = true}), weights, 0);
}

bool internal::has_history(const Tensor& x) { return tensor::reasons_of(x).levels != 0; }

}  // namespace frit
