// Extracting and overwriting are each other's derivatives, and so are gathering and scattering.

#include "ops/indexing/movement.hpp"

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

using tensor::AutogradNode;
using tensor::node_of;

Tensor zeros_beside(const Tensor& x, const Shape& shape) {
  return zeros(shape, {.dtype = x.dtype(), .device = x.device()});
}

/// The index with the source's extent along the axis.
Tensor broadcast_along(const Tensor& index, const Tensor& source, std::size_t axis) {
  return broadcast_to(index, with_extent(index.shape(), axis, source.shape()[axis]));
}

/// Where no later entry of the index names the same position.
Tensor is_last_to_write(const Tensor& index, std::size_t axis, std::int64_t extent) {
  const std::int64_t count = index.shape()[axis];
  const Tensor order = positions_along(index, axis, count);
  if (count > 0 &&
      count <= extent / count) {  // Then comparing all pairs is less work than a table.
    const auto first = static_cast<std::int64_t>(axis);
    const auto own = [&](const Tensor& x) { return expand_dims(x, {.axis = first + 1}); };
    const auto other = [&](const Tensor& x) { return expand_dims(x, {.axis = first}); };
    return all((own(index) != other(index)) | (own(order) >= other(order)), {.axis = first + 1});
  }
  const Tensor last = scatter_along(zeros_beside(index, with_extent(index.shape(), axis, extent)),
                                    index, broadcast_to(order, index.shape()), axis);
  return gather_along(last, index, axis) == order;
}

/// The indices in one line along the axis of a tensor of that rank.
Tensor as_line(const Tensor& indices, std::size_t rank, std::size_t axis) {
  return reshape(indices, with_extent(Shape::filled(rank, 1), axis, indices.size()));
}

const BareFormula kZeroAfter("zero", [](Elements, DType dtype) {
  return math::convert({bool_, lang::constant(bool_, false)}, dtype);
});

/// Its output starts as its input, and that is all. As a primitive, it is never fused or redone.
class CopyOut final : public Primitive {
 public:
  CopyOut()
      : Primitive({}, {.is_launch = false, .takes_device_memory = true, .initialized = {0}}) {}

  std::string name() const override { return "copy of a part"; }
  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{inputs[0].dtype(), inputs[0].shape()}};
  }
  Tensor pull_back(const Backward& call, std::size_t) const override { return call.cotangents[0]; }
  tensor::Reads reads() const override { return tensor::Reads::kNone; }
  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t,
                runtime::Device&) const override {
    return apply({inputs[0].tensor});
  }

 private:
  void run(const Tensors&, const Tensors&) const override {}
};

struct OverwriteRule {
  Layout layout;

  Tensor operator()(AutogradNode& self, std::size_t input, const Tensor& cotangent) const {
    const Shape& shape = self.inputs[1].shape();
    if (input == 0) return overwrite(cotangent, zeros_beside(cotangent, shape), layout);
    return copied_out(extract(cotangent, shape, layout), cotangent);
  }
};

/// What is read between assignments is copied. History would keep every version for a view of it.
Tensor as_read_from(const Tensor& x, Tensor part) {
  const AutogradNode* history = tensor::Internals::history(x);
  const bool is_assigned = history != nullptr && (is_update(node_of(x).kind()) ||
                                                  history->rule.target<OverwriteRule>() != nullptr);
  return is_assigned ? copied_out(part, x) : std::move(part);
}

}  // namespace

const graph::Formula& zero_after() { return kZeroAfter; }

Tensor zeros_after(const Tensor& x) { return apply_formula(kZeroAfter, x.dtype(), x.shape(), x); }

Tensor copied_out(const Tensor& part, const Tensor& whole) {
  const bool is_worth_it = part.size() > 0 && is_small_part(part.size(), whole.size());
  return is_worth_it ? Ref<CopyOut>::make()->apply({part})[0] : part;
}

Layout layout_of_part(const Shape& part, const Shape& whole, std::size_t axis, std::int64_t start) {
  Layout layout = contiguous_layout(whole);
  layout.offset = start * layout.strides[axis];
  for (std::size_t each = 0; each < part.size(); ++each) {
    if (part[each] == 1) layout.strides[each] = 0;
  }
  return layout;
}

Tensor extract(const Tensor& x, const Shape& shape, const Layout& layout) {
  Tensor part = tensor::wrap(graph::make_view(node_of(x), shape, layout));
  if (tensor::Internals::history(x) == nullptr) return part;
  const auto put_back = [layout](const Tensor& cotangent, const Shape& whole) {
    return overwrite(zeros_beside(cotangent, whole), cotangent, layout);
  };
  return as_read_from(x, tensor::recorded_linear(std::move(part), x, put_back));
}

Tensor overwrite(const Tensor& base, const Tensor& part, const Layout& layout, bool joins) {
  return tensor::recorded(
      tensor::wrap(graph::make_overwrite(node_of(base), node_of(part), layout, joins)),
      {&base, &part}, OverwriteRule{layout}, tensor::Reads::kNone);
}

Tensor gather_along(const Tensor& x, const Tensor& index, std::size_t axis, Repeats repeats) {
  Tensor taken = tensor::recorded(
      tensor::wrap(graph::make_gather(node_of(x), node_of(index), axis)), {&x, &index},
      [axis, repeats](AutogradNode& self, std::size_t, const Tensor& cotangent) {
        const Shape& shape = self.inputs[0].shape();
        const Tensor start =
            zeros_beside(cotangent, with_extent(cotangent.shape(), axis, shape[axis]));
        const Scatter scatter = repeats == Repeats::kMay ? scatter_add_along : scatter_along;
        return sum_to_shape(scatter(start, self.input(1), cotangent, axis, repeats), shape);
      },
      tensor::Reads::kNone);
  return as_read_from(x, std::move(taken));
}

Tensor take_along(const Tensor& x, const Tensor& indices, std::size_t axis, Repeats repeats) {
  return reshape(gather_along(x, as_line(indices, x.shape().size(), axis), axis, repeats),
                 replace_axes(x.shape(), axis, 1, indices.shape()));
}

Tensor scatter_along(const Tensor& base, const Tensor& index, const Tensor& source,
                     std::size_t axis, Repeats repeats) {
  const Tensor places = broadcast_along(index, source, axis);
  return tensor::recorded(
      tensor::wrap(graph::make_scatter(node_of(base), node_of(places), node_of(source), axis,
                                       nullptr, repeats == Repeats::kNever)),
      {&base, &source, &places},
      [axis, repeats](AutogradNode& self, std::size_t input, const Tensor& cotangent) {
        const Tensor at = self.input(2);
        if (input == 0) {
          return scatter_along(cotangent, at, zeros_beside(cotangent, self.inputs[1].shape()), axis,
                               repeats);
        }
        Tensor taken = copied_out(gather_along(cotangent, at, axis, repeats), cotangent);
        if (repeats == Repeats::kNever) return taken;
        return where(is_last_to_write(at, axis, cotangent.shape()[axis]), taken, 0);
      },
      tensor::Reads::kNone);
}

Tensor scatter_add_along(const Tensor& base, const Tensor& index, const Tensor& source,
                         std::size_t axis, Repeats repeats) {
  if (is_half(base.dtype()) && repeats == Repeats::kMay) {
    return astype(scatter_add_along(astype(base, float32), index, astype(source, float32), axis),
                  base.dtype());
  }
  const Tensor places = broadcast_along(index, source, axis);
  return tensor::recorded(
      tensor::wrap(graph::make_scatter(node_of(base), node_of(places), node_of(source), axis,
                                       &addition(), repeats == Repeats::kNever)),
      {&base, &source, &places},
      [axis, repeats](AutogradNode& self, std::size_t input, const Tensor& cotangent) {
        return input == 0 ? cotangent : gather_along(cotangent, self.input(2), axis, repeats);
      },
      tensor::Reads::kNone);
}

Tensor put_along(Scatter scatter, const Tensor& base, const Tensor& indices, const Tensor& source,
                 std::size_t axis, Repeats repeats) {
  return scatter(base, as_line(indices, base.shape().size(), axis),
                 reshape(source, with_extent(base.shape(), axis, indices.size())), axis, repeats);
}

}  // namespace frit::ops
