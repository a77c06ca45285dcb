// einsum, and tensordot and vecdot, which only label their operands' axes another way.

#include <algorithm>
#include <optional>
#include <tuple>

#include "frit/autocast.hpp"
#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/einsum_notation.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

using ops::count_from;
using ops::Label;
using ops::Labels;
using ops::Subscripts;

std::size_t position_of(const Labels& labels, Label label) {
  return static_cast<std::size_t>(std::ranges::find(labels, label) - labels.begin());
}

bool has(const Labels& labels, Label label) { return position_of(labels, label) < labels.size(); }

/// Those of `labels` that are in `others`, or those that are not.
Labels filtered(const Labels& labels, const Labels& others, bool in_others) {
  Labels result;
  for (const Label label : labels) {
    if (has(others, label) == in_others) result.push_back(label);
  }
  return result;
}

Labels common(const Labels& labels, const Labels& others) { return filtered(labels, others, true); }
Labels without(const Labels& labels, const Labels& others) {
  return filtered(labels, others, false);
}

Labels joined(Labels labels, const Labels& more) {
  for (const Label label : without(more, labels)) labels.push_back(label);
  return labels;
}

/// A tensor whose axes have distinct labels, and no extent of 1.
struct Factor {
  Tensor values;
  Labels labels;

  /// Takes the diagonal of each repeated label, and drops the axes that broadcast.
  static Factor of(const Tensor& x, const Labels& given) {
    const Strides strides = contiguous_layout(x.shape()).strides;
    Labels labels;
    Shape shape;
    Layout layout;
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      if (x.shape()[axis] == 1) continue;
      if (!has(labels, given[axis])) {
        labels.push_back(given[axis]);
        shape.push_back(x.shape()[axis]);
        layout.strides.push_back(0);
      }
      layout.strides[position_of(labels, given[axis])] += strides[axis];
    }
    return {element_count(shape) == x.size() ? reshape(x, shape) : ops::extract(x, shape, layout),
            labels};
  }

  Shape axes_of(const Labels& some) const {
    Shape axes;
    for (const Label label : some)
      axes.push_back(static_cast<std::int64_t>(position_of(labels, label)));
    return axes;
  }

  /// 1 for a label that it lacks.
  Shape extents_of(const Labels& some) const {
    Shape extents;
    for (const Label label : some)
      extents.push_back(has(labels, label) ? values.shape()[position_of(labels, label)] : 1);
    return extents;
  }

  /// With an axis for each label of `order`, which has all of its own.
  Tensor arranged(const Labels& order) const {
    return reshape(permute_dims(values, axes_of(common(order, labels))), extents_of(order));
  }

  Tensor as_matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    Shape shape = extents_of(batch);
    shape.push_back(element_count(extents_of(rows)));
    shape.push_back(element_count(extents_of(columns)));
    return reshape(arranged(joined(joined(batch, rows), columns)), shape);
  }

  Factor summed_over(const Labels& some) const {
    if (some.empty()) return *this;
    return {sum(values, {.axis = axes_of(some), .dtype = values.dtype()}), without(labels, some)};
  }

  Factor as(DType dtype) const { return {astype(values, dtype), labels}; }
};

/// The product, summed over the labels that both have and that are not `needed`. Those start with
/// the output's, in its order.
Factor multiply_pair(const Factor& a, const Factor& b, const Labels& needed) {
  // If the two order their shared axes differently, one must be copied: let it be the smaller.
  const Labels shared =
      a.values.size() >= b.values.size() ? common(a.labels, b.labels) : common(b.labels, a.labels);
  const Labels batch = common(shared, needed);
  const Labels summed = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  if (summed.empty() || (rows.empty() && columns.empty())) {
    const Labels all = joined(a.labels, b.labels);
    const DType wide = widened(a.values.dtype());
    return Factor{a.as(wide).arranged(all) * b.as(wide).arranged(all), all}.summed_over(summed);
  }
  if (!rows.empty() && !columns.empty() &&
      position_of(needed, columns.back()) < position_of(needed, rows.back()))
    return multiply_pair(b, a, needed);  // Then the result lies in memory as the output does.
  Shape shape = a.extents_of(joined(batch, rows));
  for (const std::int64_t extent : b.extents_of(columns)) shape.push_back(extent);
  return {reshape(ops::plain_matmul(a.as_matrices(batch, rows, summed),
                                    b.as_matrices(batch, summed, columns)),
                  shape),
          joined(joined(batch, rows), columns)};
}

/// The labels of the output and of all factors but these two, which may be one.
Labels needed_besides(const std::vector<Factor>& factors, std::size_t first, std::size_t second,
                      Labels output) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (i != first && i != second) output = joined(output, factors[i].labels);
  }
  return output;
}

/// The pair with the fewest multiplications. Outer products, which only grow, come last.
std::pair<std::size_t, std::size_t> cheapest_pair(const std::vector<Factor>& factors) {
  std::optional<std::tuple<bool, double, std::size_t, std::size_t>> best;
  for (std::size_t second = 1; second < factors.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      const Factor& a = factors[first];
      const Factor& b = factors[second];
      const Labels added = without(b.labels, a.labels);
      const double work = static_cast<double>(a.values.size()) *
                          static_cast<double>(element_count(b.extents_of(added)));
      const std::tuple candidate(added == b.labels, work, first, second);
      best = std::min(best.value_or(candidate), candidate);
    }
  }
  return {std::get<2>(best.value()), std::get<3>(best.value())};
}

Tensor contract(std::string_view op, const std::vector<Tensor>& operands,
                const std::vector<Labels>& inputs, const Labels& output) {
  DType dtype = ops::common_dtype(op, operands);
  ops::check_numeric(op, dtype);
  if (operands.size() > 1)
    dtype = detail::autocast_dtype(dtype, operands[0].device()).value_or(dtype);
  std::vector<Factor> factors;
  for (std::size_t i = 0; i < operands.size(); ++i)
    factors.push_back(Factor::of(astype(operands[i], dtype), inputs[i]));
  // Half types are rounded once. A lone matmul does that by itself, and faster.
  for (std::size_t i = 0; i < factors.size(); ++i) {
    const Labels own = without(factors[i].labels, needed_besides(factors, i, i, output));
    if (!own.empty() || factors.size() > 2)
      factors[i] = factors[i].as(widened(dtype)).summed_over(own);
  }
  while (factors.size() > 1) {
    const auto [first, second] = cheapest_pair(factors);
    factors[first] = multiply_pair(factors[first], factors[second],
                                   needed_besides(factors, first, second, output));
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(second));
  }
  return factors[0].as(dtype).arranged(output);
}

std::pair<Shape, Shape> as_lists(const PairedAxes& axes, const Tensor& a, const Tensor& b) {
  const auto* count = std::get_if<std::int64_t>(&axes);
  if (count == nullptr) return std::get<std::pair<Shape, Shape>>(axes);
  if (*count < 0 || *count > std::min(a.ndim(), b.ndim())) {
    fail<ValueError>("tensordot: cannot sum over {} axes of shapes {} and {}. Use from 0 to {}.",
                     *count, a.shape(), b.shape(), std::min(a.ndim(), b.ndim()));
  }
  return {count_from(-*count, *count), count_from(0, *count)};
}

}  // namespace

Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands) {
  const Subscripts parsed = ops::parse_subscripts(subscripts, operands);
  return contract("einsum", operands, parsed.inputs, parsed.output);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const TensordotOptions& options) {
  constexpr std::string_view kOp = "tensordot";
  const auto [of_a, of_b] = as_lists(options.axes, a, b);
  if (of_a.size() != of_b.size())
    fail<ValueError>("tensordot: the lists of axes {} and {} must have one length.", of_a, of_b);
  const AxisSet summed_in_a = normalize_axes(kOp, of_a, a.shape());
  const AxisSet summed_in_b = normalize_axes(kOp, of_b, b.shape());
  const Labels left = count_from(0, a.ndim());
  Labels right = count_from(a.ndim(), b.ndim());
  for (std::size_t i = 0; i < of_a.size(); ++i) {
    const std::size_t in_a = normalize_axis(kOp, of_a[i], a.shape());
    const std::size_t in_b = normalize_axis(kOp, of_b[i], b.shape());
    if (a.shape()[in_a] != b.shape()[in_b]) {
      fail<ValueError>(
          "tensordot: axis {} of shape {} and axis {} of shape {} do not fit: {} != {}.", of_a[i],
          a.shape(), of_b[i], b.shape(), a.shape()[in_a], b.shape()[in_b]);
    }
    right[in_b] = left[in_a];
  }
  return contract(kOp, {a, b}, {left, right},
                  joined(select_axes(left, ~summed_in_a), select_axes(right, ~summed_in_b)));
}

Tensor vecdot(const Tensor& a, const Tensor& b, const VecdotOptions& options) {
  constexpr std::string_view kOp = "vecdot";
  const std::size_t in_a = normalize_axis(kOp, options.axis, a.shape());
  const std::size_t in_b = normalize_axis(kOp, options.axis, b.shape());
  const std::optional<Shape> shape = try_to_broadcast(select_axes(a.shape(), ~axis_bit(in_a)),
                                                      select_axes(b.shape(), ~axis_bit(in_b)));
  if (!shape || a.shape()[in_a] != b.shape()[in_b]) {
    fail<ValueError>(
        "vecdot: shapes {} and {} do not fit. They must be equal along axis {}, and broadcast "
        "along the others.",
        a.shape(), b.shape(), options.axis);
  }
  // The summed axis is 0, and the others count back from -1.
  const auto labels = [](const Tensor& x, std::size_t summed) {
    Labels result = count_from(1 - x.ndim(), x.ndim());
    std::rotate(result.begin() + summed, result.end() - 1, result.end());
    return result;
  };
  const autocast off(std::nullopt);  // It is a reduction, and no matmul.
  return contract(kOp, {ops::conj_if_complex(a), b}, {labels(a, in_a), labels(b, in_b)},
                  count_from(-std::ssize(*shape), std::ssize(*shape)));
}

}  // namespace frit
