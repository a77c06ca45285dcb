// Kernels cannot throw, so a user's indices are checked on the host before any kernel uses them.
// They are clamped all the same, since shared memory can change after its check.

#include <atomic>
#include <utility>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"
#include "graph/walk.hpp"
#include "internal/index_checks.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {
namespace {

using graph::Node;
using tensor::node_of;

class Wrapping final : public graph::Formula {
 public:
  std::string_view name() const override { return "wrap_index"; }
  math::Element trace(std::span<const math::Element> operands, DType) const override {
    const lang::Value index = cast(operands[0].re, int64);
    const lang::Value extent = operands[1].re;
    return {int64, min(max(select(index < 0, index + extent, index), 0), extent - 1)};
  }
};

const Wrapping kWrapping;

struct Bounds {
  std::string op;
  std::int64_t extent;
  bool counts_from_end = true;

  /// The indices are contiguous, on the host.
  void check(const std::byte* indices, DType dtype, std::int64_t count) const {
    with_type(dtype, [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        const std::span values(reinterpret_cast<const T*>(indices),
                               static_cast<std::size_t>(count));
        for (const T index : values) {
          if (std::cmp_less(+index, counts_from_end ? -extent : 0) ||
              std::cmp_greater_equal(+index, extent))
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

  [[noreturn]] void reject(Scalar index) const {
    if (!counts_from_end)
      fail<IndexError>("{}: index {} is not among the {} that there are, from 0 up.", op, index,
                       extent);
    fail<IndexError>("{}: index {} is out of range for an axis of size {}.", op, index, extent);
  }
};

/// Gives the extent, once its inputs are known to be within it. The indices cannot be wrapped
/// without that, so no kernel gets to them first.
class Check final : public graph::Routine {
 public:
  /// Checks `low` against the lower bound and `high` against the upper. A GPU sends only the least
  /// of the one and the greatest of the other.
  static Ref<Node> of(Bounds bounds, Node& low, Node& high) {
    const auto extreme = [](Node& indices, ir::Op combine) {
      return make_reduce(indices, combine, first_axes(indices.shape.size()), {});
    };
    graph::Inputs inputs{Ref(&low)};
    if (!low.device.is_host()) inputs = {extreme(low, ir::Op::kMin), extreme(high, ir::Op::kMax)};
    const auto routine = Ref<Check>::make(std::move(bounds), low.dtype, inputs[0]->size);
    return make_call(routine, int64, {}, std::move(inputs));
  }

  Check(Bounds bounds, DType dtype, std::int64_t count)
      : bounds_(std::move(bounds)), dtype_(dtype), count_(count) {
    ++alive;
  }
  ~Check() override { --alive; }

  /// While there is none, no graph need be searched for one.
  static inline std::atomic<std::int64_t> alive = 0;

  std::string describe() const override { return fmt::format("check of {}'s indices", bounds_.op); }
  bool is_launch() const override { return false; }

  void run(runtime::Device& device, std::span<const std::byte* const> inputs,
           std::byte* result) const override {
    for (const std::byte* input : inputs) {
      Bits value = 0;
      auto* const copy = reinterpret_cast<std::byte*>(&value);
      if (!device.is_host())
        device.download(copy, input, static_cast<std::int64_t>(size_of(dtype_)));
      bounds_.check(device.is_host() ? input : copy, dtype_, count_);
    }
    device.upload(result, reinterpret_cast<const std::byte*>(&bounds_.extent),
                  sizeof(bounds_.extent));
  }

  Ref<Node> batched(const graph::Inputs& inputs, std::array<bool, graph::kMaxInputs>,
                    std::int64_t count) const override {
    if (count == 0) return graph::make_constant(inputs[0]->device, int64, {0}, 0);
    const Ref<Node> extent = of(bounds_, *inputs[0], inputs[1] ? *inputs[1] : *inputs[0]);
    return make_view(*extent, {count}, {{0}});
  }

 private:
  Bounds bounds_;
  DType dtype_;
  std::int64_t count_;
};

/// The computed node on the host that has these values, if there is one.
Ref<Node> at_hand(Node& node) {
  const std::lock_guard lock(graph::graph_mutex());
  Node& origin = node.kind() == graph::Kind::kTransfer ? *node.inputs()[0] : node;
  return origin.is_computed() && origin.device.is_host() ? Ref(&origin) : Ref<Node>();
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
  Ref<Node> limit;
  if (const Ref<Node> known = at_hand(node)) {
    bounds.check(*known);
    limit = graph::make_constant(node.device, int64, {}, extent);
  } else {
    limit = Check::of(std::move(bounds), node, node);
  }
  const Tensor checked = tensor::wrap(std::move(limit));
  return tensor::wrap(make_map(kWrapping, int64, node.shape, {Ref(&node), Ref(&node_of(checked))}));
}

}  // namespace

Tensor checked_indices(std::string_view op, const Tensor& indices, std::int64_t extent) {
  return within({std::string(op), extent}, indices);
}

}  // namespace frit::ops

namespace frit {

Tensor internal::checked_labels(std::string_view op, const Tensor& labels, std::int64_t count) {
  return ops::within({std::string(op), count, false}, labels);
}

Tensor internal::rows_at(std::string_view op, const Tensor& table, const Tensor& labels) {
  ops::check_same_device(op, table, labels);
  check_shape(op, replace_axes(table.shape(), 0, 1, labels.shape()));
  return ops::take_along(table, checked_labels(op, labels, table.shape()[0]), 0);
}

void internal::run_index_checks(const std::vector<Tensor>& tensors) {
  if (ops::Check::alive == 0) return;
  std::vector<Tensor> checks;
  {
    graph::Walk walk;
    const std::lock_guard lock(graph::graph_mutex());
    for (const Tensor& each : tensors) walk.add(tensor::node_of(each));
    for (const graph::Visit& visit : walk) {
      if (visit.kind == graph::Kind::kCall &&
          dynamic_cast<const ops::Check*>(visit.node->routine.get()) != nullptr)
        checks.push_back(tensor::Internals::make(Ref(visit.node), nullptr));
    }
  }
  eval(checks);
}

}  // namespace frit
