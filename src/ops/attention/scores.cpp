#include "ops/attention/scores.hpp"

#include <limits>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/random/stream.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using internal::Weighing;

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// Which columns each query sees, by position alone; undefined for all.
Tensor visible_by_position(const Tensor& scores, const Weighing& weighing) {
  if (!weighing.is_causal && !weighing.is_padded) return {};
  const CreationOptions positions{int32, scores.device()};
  const Tensor columns = arange(scores.shape()[3], positions);
  const Tensor keys = astype(weighing.keys, int32);
  if (!weighing.is_causal) return columns < keys;
  const Tensor rows = expand_dims(arange(scores.shape()[2], positions), -1);
  return columns < minimum(rows + astype(weighing.earlier + 1, int32), keys);
}

/// Undefined if all are.
Tensor find_visible(const Tensor& scores, const Weighing& weighing) {
  Tensor visible = visible_by_position(scores, weighing);
  const Tensor& mask = weighing.mask;
  if (!mask.defined()) return visible;
  const Tensor allowed = mask.dtype() == bool_ ? mask : mask != kNever;
  return visible.defined() ? visible && allowed : allowed;
}

}  // namespace

Tensor ops::with_heads(const Tensor& x, std::int64_t heads) {
  const Shape& shape = x.shape();
  return heads == shape[1] ? x
                           : reshape(x, {shape[0], heads, shape[1] / heads * shape[2], shape[3]});
}

Tensor ops::grouped_matmul(const Tensor& a, const Tensor& b) {
  return reshape(plain_matmul(with_heads(a, b.shape()[1]), b),
                 with_extent(a.shape(), 3, b.shape()[3]));
}

Tensor ops::finite_part(const Tensor& x) { return where(isfinite(x), x, 0); }

// A NaN counts as an infinity of each sign, and those add up to a NaN again.
Tensor ops::weigh_values(const Tensor& weights, const Tensor& values) {
  const auto marks = [&](const Tensor& is_not) {
    return astype(logical_not(is_not), values.dtype());
  };
  const Tensor all =
      concat({finite_part(values), marks(values < -kNever), marks(values > kNever)}, {.axis = -1});
  const Tensor sums = grouped_matmul(weights, all);
  const std::int64_t width = values.shape()[3];
  const auto third = [&](std::int64_t number) { return narrow(sums, 3, number * width, width); };
  const Tensor above = where(third(1) > 0, third(0) - kNever, third(0));
  return where(third(2) > 0, above + kNever, above);
}

Tensor ops::masked_scores(const Tensor& query, const Tensor& key, const Weighing& weighing) {
  const DType dtype = widened(query.dtype());
  Tensor scores =
      grouped_matmul(astype(query, dtype), matrix_transpose(astype(key, dtype))) * weighing.scale;
  if (weighing.mask.defined() && weighing.mask.dtype() != bool_) scores = scores + weighing.mask;
  const Tensor visible = find_visible(scores, weighing);
  return visible.defined() ? where(visible, scores, kNever) : scores;
}

Tensor ops::where_visible(const Tensor& x, const Weighing& weighing) {
  const Tensor visible = find_visible(x, weighing);
  return visible.defined() ? where(visible, x, 0) : x;
}

Tensor ops::with_dropout(const Tensor& x, const Weighing& weighing) {
  if (weighing.dropout == 0) return x;
  const Tensor positions = astype(positions_in(x, with_extent(x.shape(), 0, 1)), uint64);
  const Tensor draws = uniform_at(positions + weighing.counters, bitcast(weighing.seed, uint64));
  const double factor = runtime::Attention{.dropout = weighing.dropout}.kept_factor();
  return where(draws >= weighing.dropout, x * factor, 0);
}

void internal::draw_dropout(Weighing& weighing, const random::Generator& generator,
                            const Shape& scores) {
  const Tensor& like = weighing.keys;
  const auto each = static_cast<std::uint64_t>(element_count(with_extent(scores, 0, 1)));
  const auto [first, seed] = ops::take_draws(
      generator, each * static_cast<std::uint64_t>(scores[0]), tensor::node_of(like).device);
  weighing.counters = first + astype(ops::positions_in(like, {scores[0], 1, 1, 1}), uint64) * each;
  weighing.seed = full({}, static_cast<std::int64_t>(seed), {int64, like.device()});
}

Tensor internal::attention_weights(const Tensor& query, const Tensor& key,
                                   const Weighing& weighing) {
  return ops::with_dropout(
      ops::where_visible(softmax(ops::masked_scores(query, key, weighing)), weighing), weighing);
}

Tensor internal::by_distance(const Tensor& table, std::int64_t queries, std::int64_t keys) {
  const Shape shape{1, table.shape()[0], queries, keys};
  Layout layout{{0, table.shape()[1], -1, 1}, queries - 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    layout.strides[axis] *= shape[axis] > 1 ? 1 : 0;
  return tensor::wrap(graph::make_view(tensor::node_of(table), shape, layout));
}

bool internal::has_history(const Tensor& x) { return tensor::reasons_of(x).levels != 0; }

}  // namespace frit
