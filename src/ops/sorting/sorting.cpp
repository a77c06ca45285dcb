// Sorting, and what picks from or searches a sorted order.

#include "frit/sorting.hpp"

#include <bit>
#include <cmath>

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "ops/sorting/ordering.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using namespace ops;

/// The tensor with that axis last. Doing it again undoes it.
Tensor swap_with_last(const Tensor& x, std::size_t axis) {
  return axis + 1 == x.shape().size() ? x : transpose(x, static_cast<std::int64_t>(axis), -1);
}

Tensor order_along(const Tensor& x, std::size_t axis, bool descending) {
  const Tensor keys = order_keys(swap_with_last(x, axis), descending);
  return swap_with_last(first_of_order(keys, x.shape()[axis]), axis);
}

/// The ascending positions of a few elements in each row of a matrix, among which are its first `k`
/// in order. Those lie in the `k` groups whose own best come first, or past the last whole group.
Tensor candidates(const Tensor& x, std::int64_t k, std::int64_t group, bool descending) {
  const std::int64_t rows = x.shape()[0];
  const std::int64_t length = x.shape()[1];
  const std::int64_t covered = length / group * group;
  const Tensor groups = reshape(narrow(x, 1, 0, covered), {rows, -1, group});
  const Tensor best = first_of_order(min(order_keys(groups, descending), {.axis = 2}), k);
  const Tensor starts = pick_from_rows(best, first_of_order(order_keys(best), k)) * group;
  Tensor members = reshape(expand_dims(starts, 2) + positions_along_rows(groups), {rows, -1});
  if (covered == length) return members;
  const Tensor rest = arange(covered, length, {.device = x.device()});
  return concat({members, broadcast_to(rest, {rows, length - covered})}, {.axis = 1});
}

/// The first `k` positions of each row's order.
class TopK final : public Primitive {
 public:
  TopK(std::int64_t k, bool descending)
      : Primitive({to_bits(k), to_bits(descending)}), k_(k), descending_(descending) {}

  std::string name() const override { return "topk"; }

  std::vector<TensorType> output_types(const Tensors& x) const override {
    return {{int64, replace_axes(x[0].shape(), x[0].shape().size() - 1, 1, {k_})}};
  }

  Tensors batch(std::span<const MaybeBatched> x, std::int64_t, runtime::Device&) const override {
    return apply({x[0].tensor});
  }

 private:
  Tensors decompose(const Tensors& inputs) const override {
    const Tensor all_keys = order_keys(inputs[0], descending_);
    const std::int64_t length = all_keys.shape().back();
    // This makes the groups about as many as the candidates, and so their two sorts the shortest.
    const auto group = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
        std::sqrt(static_cast<double>(length) / static_cast<double>(k_)))));
    // A device's own sort rules out most keys quickly by itself. A GPU's takes all of a small
    // tensor in the time of the launches that the groups would add.
    constexpr std::int64_t kSmallForGpu = 1 << 20;
    const bool is_small = !device_of(all_keys).is_host() && all_keys.size() <= kSmallForGpu;
    if (own_argsort(all_keys, k_) ? group < 32 || is_small : group < 4)
      return {first_of_order(all_keys, k_)};
    const Tensor matrix = reshape(inputs[0], {-1, length});
    const Tensor positions = candidates(matrix, k_, group, descending_);
    const Tensor keys = order_keys(pick_from_rows(matrix, positions), descending_);
    return {reshape(pick_from_rows(positions, first_of_order(keys, k_)),
                    output_types(inputs)[0].shape)};
  }

  std::int64_t k_;
  bool descending_;
};

const Elementwise kPrecedes = Binary{
    .name = "searchsorted",
    .accepts = Accepts::kAnything,
    .gives_bool = true,
    .formula = [](Value a, Value b) { return (a < b) | ((b != b) & (a == a)); },
};

/// A binary search for all values at once. They are a number, or have one axis.
Tensor bisect(const Tensor& sorted, const Operand& values, std::int64_t count, Side side) {
  Tensor low = zeros({count}, {.dtype = int64, .device = sorted.device()});
  // The result is from `low` to `low + span - 1`.
  for (std::int64_t span = sorted.size() + 1; span > 1; span -= span / 2) {
    const Tensor element = gather_along(sorted, low + (span / 2 - 1), 0);
    low = side == Side::kLeft ? where(kPrecedes(element, values), low + span / 2, low)
                              : where(kPrecedes(values, element), low, low + span / 2);
  }
  return low;
}

Tensor arranged_by(const Tensor& x, const Tensor& sorter) {
  check_same_device("searchsorted", x, sorter);
  if (sorter.shape() != x.shape()) {
    fail<ValueError>("searchsorted: the sorter has shape {}, but the tensor to search has {}.",
                     sorter.shape(), x.shape());
  }
  return gather_along(x, checked_indices("searchsorted", sorter, x.size()), 0);
}

}  // namespace

Tensor sort(const Tensor& x, const SortOptions& options) {
  check_real("sort", x.dtype());
  const std::size_t axis = normalize_axis("sort", options.axis, x.shape());
  return gather_along(x, order_along(x, axis, options.descending), axis, Repeats::kNever);
}

Tensor argsort(const Tensor& x, const SortOptions& options) {
  check_real("argsort", x.dtype());
  return order_along(x, normalize_axis("argsort", options.axis, x.shape()), options.descending);
}

TopkResult topk(const Tensor& x, std::int64_t k, const TopkOptions& options) {
  check_real("topk", x.dtype());
  const std::size_t axis = normalize_axis("topk", options.axis, x.shape());
  if (k < 0 || k > x.shape()[axis]) {
    fail<ValueError>("topk: k is {}, but must be from 0 to {} for axis {} of shape {}.", k,
                     x.shape()[axis], options.axis, x.shape());
  }
  const Tensor rows = swap_with_last(tensor::detached(x), axis);
  const Tensor indices =
      swap_with_last(Ref<TopK>::make(k, options.largest)->apply({rows})[0], axis);
  return {gather_along(x, indices, axis, Repeats::kNever), indices};
}

Tensor searchsorted(const Tensor& sorted, const Operand& values,
                    const SearchsortedOptions& options) {
  if (sorted.ndim() != 1) {
    fail<ValueError>("searchsorted: the tensor to search must have one axis, not shape {}.",
                     sorted.shape());
  }
  const Tensor* many = values.tensor();
  check_real("searchsorted", many != nullptr
                                 ? promote("searchsorted", sorted.dtype(), many->dtype())
                                 : promote(sorted.dtype(), values.scalar()));
  Tensor table = tensor::detached(sorted);
  if (options.sorter) table = arranged_by(table, *options.sorter);
  if (many == nullptr) return reshape(bisect(table, values, 1, options.side), {});
  check_same_device("searchsorted", sorted, *many);
  const Tensor flat = reshape(*many, {many->size()});
  return reshape(bisect(table, flat, flat.size(), options.side), many->shape());
}

}  // namespace frit
