#include "frit/rearranging.hpp"

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "internal/mutation.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

Tensor flattened(const Tensor& x) { return reshape(x, {x.size()}); }

/// The shift is not 0, and less than the axis's extent either way.
Tensor roll_along(const Tensor& x, std::int64_t axis, std::int64_t shift) {
  const std::vector<Tensor> parts = split(tensor::detached(x), {-shift}, {axis});
  return tensor::recorded(
      concat({parts[1], parts[0]}, {axis}), {&x},
      [axis, shift](tensor::AutogradNode&, std::size_t, const Tensor& cotangent) {
        return roll(cotangent, -shift, {axis});
      });
}

/// Each axis `outer` times over, with each of its elements `inner` times in a row.
Tensor duplicated(std::string_view op, const Tensor& x, const Shape& outer, const Shape& inner) {
  Shape single;
  Shape spread;
  const auto add_axis = [&](std::int64_t from, std::int64_t to) {
    if (to == 1) return;
    single.push_back(from);
    spread.push_back(to);
  };
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    add_axis(1, outer[axis]);
    add_axis(shape[axis], shape[axis]);
    add_axis(1, inner[axis]);
  }
  check_shape(op, spread);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= outer[axis] * inner[axis];
  return reshape(broadcast_to(reshape(x, single), spread), shape);
}

Shape with_leading_ones(const Shape& shape, std::size_t rank) {
  return replace_axes(shape, 0, 0, Shape::filled(rank - shape.size(), 1));
}

void check_count(std::string_view op, std::int64_t count) {
  if (count < 0) fail<ValueError>("{}: cannot repeat {} times. Use 0 or more.", op, count);
}

/// Each position along the axis as often as its count says, as an index into `x`. It is the number
/// of runs that have ended by then.
Tensor repeated_positions(const Tensor& x, std::size_t axis,
                          const std::vector<std::int64_t>& counts) {
  Shape shape = with_extent(x.shape(), axis, 0);
  std::vector<std::int64_t> ends;
  for (const std::int64_t count : counts) {
    check_count("repeat", count);
    check_shape("repeat", {count});
    ends.push_back(shape[axis] += count);
    check_shape("repeat", shape);
  }
  const CreationOptions placement{int64, x.device()};
  const Tensor ending =
      ops::scatter_add_along(zeros({shape[axis] + 1}, placement), asarray(ends, placement),
                             ones({ends.size()}, placement), 0);
  return cumulative_sum(narrow(ending, 0, 0, shape[axis]));
}

/// For each element of the last two axes, the diagonal that it is on.
Tensor diagonals(std::string_view op, const Tensor& x) {
  if (x.ndim() < 2) fail<ValueError>("{}: needs two axes or more, not shape {}.", op, x.shape());
  const std::size_t last = x.shape().size() - 1;
  return ops::positions_along(x, last, x.shape()[last]) -
         ops::positions_along(x, last - 1, x.shape()[last - 1]);
}

}  // namespace

Tensor copy(const Tensor& x) {
  return tensor::recorded_linear(ops::apply_formula(graph::kCopy, x.dtype(), x.shape(), x), x,
                                 [](const Tensor& cotangent, const Shape&) { return cotangent; });
}

Tensor roll(const Tensor& x, const Shape& shifts, const AxisOptions& options) {
  const Shape axes = options.axis.list().value_or(Shape{0});
  if (shifts.size() != 1 && shifts.size() != axes.size()) {
    fail<ValueError>("roll: there are {} shifts, {}, for {} axes. Give one, or one for each axis.",
                     shifts.size(), shifts, axes.size());
  }
  Tensor result = options.axis.list() ? internal::unchanged(x) : flattened(x);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t extent = result.shape()[normalize_axis("roll", axes[i], result.shape())];
    const std::int64_t shift = extent == 0 ? 0 : shifts[i % shifts.size()] % extent;
    if (shift != 0) result = roll_along(result, axes[i], shift);
  }
  return reshape(result, x.shape());
}

Tensor tile(const Tensor& x, const Shape& repetitions) {
  for (const std::int64_t count : repetitions) check_count("tile", count);
  check_shape("tile", repetitions);
  const std::size_t rank = std::max(x.shape().size(), repetitions.size());
  return duplicated("tile", reshape(x, with_leading_ones(x.shape(), rank)),
                    with_leading_ones(repetitions, rank), Shape::filled(rank, 1));
}

Tensor repeat(const Tensor& x, std::int64_t repeats, const RepeatOptions& options) {
  if (!options.axis) return repeat(flattened(x), repeats, {.axis = 0});
  check_count("repeat", repeats);
  const Shape once = Shape::filled(x.shape().size(), 1);
  const std::size_t axis = normalize_axis("repeat", *options.axis, x.shape());
  return duplicated("repeat", x, once, with_extent(once, axis, repeats));
}

Tensor repeat(const Tensor& x, const Tensor& repeats, const RepeatOptions& options) {
  if (!options.axis) return repeat(flattened(x), repeats, {.axis = 0});
  const std::size_t axis = normalize_axis("repeat", *options.axis, x.shape());
  if (!is_integer(repeats.dtype()))
    fail<TypeError>("repeat: the counts must be integers, not {}. Convert with astype.",
                    repeats.dtype());
  if (repeats.ndim() > 1 || (repeats.size() != 1 && repeats.size() != x.shape()[axis])) {
    fail<ValueError>(
        "repeat: counts of shape {} do not fit {} positions. Give one, or one for each.",
        repeats.shape(), x.shape()[axis]);
  }
  if (repeats.size() == 1) return repeat(x, repeats.item<std::int64_t>(), options);
  return ops::take_along(x, repeated_positions(x, axis, repeats.to_vector<std::int64_t>()), axis);
}

// `false` is the zero that changes no dtype.
Tensor tril(const Tensor& x, const TriangleOptions& options) {
  return where(diagonals("tril", x) <= options.k, x, false);
}

Tensor triu(const Tensor& x, const TriangleOptions& options) {
  return where(diagonals("triu", x) >= options.k, x, false);
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const std::size_t along = normalize_axis("diff", options.axis, x.shape());
  const std::int64_t axis = options.axis;
  if (options.n < 0) fail<ValueError>("diff: n is {}, and cannot be negative.", options.n);
  if (options.n == 0) return internal::unchanged(x);  // As in NumPy, nothing is joined to it then.
  std::vector<Tensor> parts;
  for (const std::optional<Tensor>& part : {options.prepend, std::optional(x), options.append}) {
    if (!part) continue;
    parts.push_back(part->ndim() > 0 ? *part
                                     : broadcast_to(*part, with_extent(x.shape(), along, 1)));
  }
  Tensor result = parts.size() > 1 ? concat(parts, {axis}) : x;
  for (std::int64_t turn = 0; turn < options.n && result.shape()[along] > 0; ++turn) {
    const std::int64_t length = result.shape()[along] - 1;
    const Tensor later = narrow(result, axis, 1, length), earlier = narrow(result, axis, 0, length);
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace frit
