// Kernels cannot throw, so a user's indices are checked on the host before any kernel uses them.
// They are clamped all the same, since shared memory can change after its check.

#include "ops/indexing/index_check.hpp"

#include <atomic>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "graph/walk.hpp"
#include "internal/index_checks.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "runtime/parallel.hpp"

namespace frit::ops {
namespace {

using graph::Node;
using tensor::node_of;

const BareFormula kWrapping("wrap_index", [](Elements operands, DType) {
  const lang::Value index = cast(operands[0].re, int64);
  const lang::Value extent = operands[1].re;
  const lang::Value wrapped = cast(select(index < 0, index + extent, index), uint64);
  const lang::Value last = cast(extent - 1, uint64);
  return math::Element{
      int64, select_rarely(cast(index, uint64) > last, cast(min(wrapped, last), int64), index)};
});

/// One distance or the other is negative for an index outside. That takes no comparison, which the
/// oldest vector units lack for 64 bits.
template <typename T>
bool are_within(std::span<const T> indices, std::int64_t lowest, std::int64_t highest) {
  constexpr double kTimePerIndex = 0.25;
  constexpr std::int64_t kGrain = 64;
  std::atomic<Bits> all = 0;
  runtime::share_out(
      std::ssize(indices), kGrain, kTimePerIndex * static_cast<double>(indices.size()),
      [&](std::int64_t begin, std::int64_t end) {
        const Bits low = std::is_signed_v<T> ? to_bits(lowest) : 0, high = to_bits(highest);
        const T* const data = indices.data();
        Bits signs = 0;
#pragma omp simd reduction(| : signs)
        for (std::int64_t i = begin; i < end; ++i) {
          const auto index = static_cast<Bits>(std::int64_t{0} + data[i]);
          signs |= (index - low) | (high - index);
        }
        all |= signs;
      });
  return all >> 63 == 0;
}

struct Bounds : IndexBounds {
  Key key() const {
    Key words{to_bits(extent), to_bits(counts_from_end), to_bits(ignored.value_or(0))};
    append(words, op);
    return words;
  }

  /// The indices are contiguous, on the host.
  void check(const std::byte* indices, DType dtype, std::int64_t count) const {
    with_type(dtype, [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        const std::span values(reinterpret_cast<const T*>(indices),
                               static_cast<std::size_t>(count));
        if (are_within(values, counts_from_end ? -extent : 0, extent - 1)) return;
        for (const T index : values) {
          const bool is_outside = std::cmp_less(+index, counts_from_end ? -extent : 0) ||
                                  std::cmp_greater_equal(+index, extent);
          if (is_outside && (!ignored || extent == 0 || std::cmp_not_equal(+index, *ignored)))
            reject(+index);
        }
      }
    });
  }

  void check(const Node& computed) const {
    const Strides* strides = computed.storage().strides.get();
    if (strides == nullptr) return check(computed.data(), computed.dtype, computed.size);
    Shape distinct = computed.shape;
    for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
      if ((*strides)[axis] == 0) distinct[axis] = 1;
    }
    std::vector<Bits> copy(static_cast<std::size_t>(element_count(distinct)));
    auto* const bytes = reinterpret_cast<std::byte*>(copy.data());
    copy_contiguous(computed.data(), distinct, *strides, size_of(computed.dtype), bytes);
    check(bytes, computed.dtype, std::ssize(copy));
  }
};

/// Gives the extent, once the indices are known to be within it. They cannot be wrapped without
/// the extent, so no kernel reads them first.
class IndexCheck final : public Primitive {
 public:
  explicit IndexCheck(Bounds bounds)
      : Primitive(bounds.key(), {.is_launch = false, .checks_values = true}),
        bounds_(std::move(bounds)) {}

  const Bounds& bounds() const { return bounds_; }
  std::string name() const override { return fmt::format("check of {}'s indices", bounds_.op); }
  std::vector<TensorType> output_types(const Tensors&) const override { return {{int64, {}}}; }

  Tensors batch(std::span<const MaybeBatched> indices, std::int64_t count,
                runtime::Device&) const override {
    return {broadcast_to(apply({indices[0].tensor})[0], {count})};
  }

 private:
  /// A GPU sends the host only its least and its greatest index, as the results of one reduction.
  Tensors decompose(const Tensors& inputs) const override {
    Tensor indices = inputs[0];
    if (device_of(indices).is_host() || indices.size() <= 2) return {};
    if (bounds_.ignored && fits(*bounds_.ignored, indices.dtype()))
      indices = where(indices == *bounds_.ignored, 0, indices);
    const auto first_reversed = [](const Tensor& x) {
      return where(positions_along(x, 0, 2) == 0, ~x, x);
    };
    const Tensor both = first_reversed(reshape(indices, {1, -1}));
    return apply({first_reversed(max(both, {.axis = 1}))});
  }

  void run(const Tensors& indices, const Tensors& extent) const override {
    bounds_.check(node_of(indices[0]));
    *address_of<std::int64_t>(extent[0]) = bounds_.extent;
  }

  Bounds bounds_;
};

/// A computed node on the host that has these values, if they only have to be moved from there.
Ref<Node> at_hand(Node& node) {
  std::vector<Ref<Node>> views;
  Ref<Node> origin(&node);
  {
    const std::lock_guard lock(graph::graph_mutex());
    for (; origin->kind() == graph::Kind::kView || origin->kind() == graph::Kind::kTransfer;
         origin = origin->inputs()[0]) {
      if (origin->kind() == graph::Kind::kView) views.push_back(origin);
    }
  }
  if (!origin->is_computed() || !origin->device.is_host()) return {};
  for (const Ref<Node>& view : std::views::reverse(views))
    origin = graph::make_view(*origin, view->shape, *view->layout);
  if (origin->is_computed()) return origin;
  // A reshape may need a copy, which costs less than a wait for a GPU.
  if (node.device.is_host()) return {};
  return Ref(&node_of(tensor::computed_on_host(tensor::wrap(std::move(origin)))));
}

Tensor within(Bounds bounds, const Tensor& indices) {
  const std::int64_t extent = bounds.extent;
  Node& node = node_of(indices);
  if (!is_integer(node.dtype)) {
    fail<TypeError>("{}: indices must be integers, not {}. Convert them with astype.", bounds.op,
                    node.dtype);
  }
  if (node.size == 0) return astype(indices, int64);
  // Nothing is in range, and the result may be empty and so never be evaluated.
  if (extent == 0) bounds.check(node_of(tensor::computed_on_host(indices)));
  const Ref<Node> known = at_hand(node);
  if (known) bounds.check(*known);
  const Tensor checked = known ? tensor::wrap(graph::make_constant(node.device, int64, {}, extent))
                               : Ref<IndexCheck>::make(std::move(bounds))->apply({indices})[0];
  return apply_formula(kWrapping, int64, node.shape, indices, checked);
}

}  // namespace

void IndexBounds::reject(Scalar index) const {
  if (!counts_from_end)
    fail<IndexError>("{}: index {} is not among the {} that there are, from 0 up.", op, index,
                     extent);
  fail<IndexError>("{}: index {} is out of range for an axis of size {}.", op, index, extent);
}

lang::Value IndexBounds::excludes(lang::Value index) const {
  const lang::Value wide = cast(index, int64);
  const bool may_be_negative = counts_from_end && index.dtype() != uint64;
  const lang::Value is_outside = (wide < (may_be_negative ? -extent : 0)) | (wide >= extent);
  return ignored ? is_outside & (wide != *ignored) : is_outside;
}

const IndexBounds* bounds_checked_by(const graph::Primitive& primitive) {
  const auto* check = dynamic_cast<const IndexCheck*>(&primitive);
  return check != nullptr ? &check->bounds() : nullptr;
}

Tensor checked_indices(std::string_view op, const Tensor& indices, std::int64_t extent) {
  return within({{std::string(op), extent}}, indices);
}

}  // namespace frit::ops

namespace frit {

Tensor internal::checked_labels(std::string_view op, const Tensor& labels, std::int64_t count,
                                std::optional<std::int64_t> ignored) {
  return ops::within({{std::string(op), count, false, ignored}}, labels);
}

Tensor internal::rows_at(std::string_view op, const Tensor& table, const Tensor& labels,
                         std::optional<std::int64_t> ignored) {
  ops::check_same_device(op, table, labels);
  check_shape(op, replace_axes(table.shape(), 0, 1, labels.shape()));
  return ops::take_along(table, checked_labels(op, labels, table.shape()[0], ignored), 0);
}

void internal::run_index_checks(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> checks;
  {
    graph::Walk walk;
    const std::lock_guard lock(graph::graph_mutex());
    for (const Tensor& each : tensors) {
      if (tensor::node_of(each).may_await_check) walk.add(tensor::node_of(each));
    }
    for (const graph::Visit& visit : walk) {
      if (visit.kind != graph::Kind::kOutput) continue;
      const graph::Node& call = *visit.node->inputs()[1];
      if (!call.is_computed() && call.primitive->traits.checks_values)
        checks.push_back(tensor::Internals::make(Ref(visit.node), nullptr));
    }
  }
  eval(checks);
}

}  // namespace frit
