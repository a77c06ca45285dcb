#include "autodiff/parts.hpp"

#include <algorithm>
#include <numeric>

#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"

namespace frit::autodiff {
namespace {

using graph::Kind;
using graph::Node;

std::pair<std::int64_t, std::int64_t> first_and_last(const Region& region) {
  std::pair ends(region.layout.offset, region.layout.offset);
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::int64_t reach = (region.shape[axis] - 1) * region.layout.strides[axis];
    (reach < 0 ? ends.first : ends.second) += reach;
  }
  return ends;
}

/// Whether it is pending, and +0 everywhere.
bool is_zeros(const Node& node) {
  const Node* base = &node;
  while (base->kind() == Kind::kView ||
         (base->kind() == Kind::kOverwrite && base->inputs()[0]->size == base->size))
    base = base->inputs()[0].get();
  if (base->kind() == Kind::kMap) return base->formula == &ops::zero_after();
  return base->kind() == Kind::kConstant && base->value == Parts{};
}

/// Where a view puts its input's elements, if it only reshapes them or permutes their axes.
std::optional<Region> inverse_of(const Node& view) {
  if (view.size != view.inputs()[0]->size) return std::nullopt;
  const Strides& strides = view.layout->strides;
  const Strides own = contiguous_layout(view.shape).strides;
  Shape axes = ops::count_from(0, std::ssize(view.shape));
  std::ranges::sort(axes, std::greater(), [&](std::int64_t axis) { return strides[axis]; });
  Region inverse;
  Layout sorted;
  for (const std::int64_t axis : axes) {
    inverse.shape.push_back(view.shape[axis]);
    inverse.layout.strides.push_back(own[axis]);
    sorted.strides.push_back(strides[axis]);
  }
  return is_contiguous(inverse.shape, sorted) ? std::optional(inverse) : std::nullopt;
}

/// Where a node puts its first input's elements, if it has nothing else but zeros.
std::optional<Region> place_of_input(const Node& node) {
  if (node.kind() == Kind::kView) return inverse_of(node);
  if (node.kind() != Kind::kOverwrite) return std::nullopt;
  const Node& source = *node.inputs()[0];
  const bool is_alone =
      node.inputs().size() == 1 ? source.size == node.size : is_zeros(*node.inputs()[1]);
  return is_alone ? std::optional(Region{source.shape, *node.layout}) : std::nullopt;
}

/// The same positions, in the same order, as another shape.
std::optional<Region> reshaped(const Region& region, const Shape& shape) {
  const auto layout = compose(shape, contiguous_layout(shape), region.shape, region.layout);
  return layout ? std::optional(Region{shape, *layout}) : std::nullopt;
}

Tensor tensor_for(const Ref<Node>& node) { return tensor::Internals::make(node, nullptr); }

/// An indexed part of a region, as an indexed part of the whole in one line.
Part flattened(const Part& part, const Tensor& whole) {
  const auto& [shape, layout] = part.region;
  const Tensor starts =
      ops::extract(ops::positions_in(whole, whole.shape()), with_extent(shape, part.axis, 1),
                   {with_extent(layout.strides, part.axis, 0), layout.offset});
  const Shape line{whole.size()};
  return {{line, contiguous_layout(line)},
          reshape(part.values, {-1}),
          reshape(starts + part.index * layout.strides[part.axis], {-1})};
}

}  // namespace

bool Region::is_apart_from(const Region& other) const {
  if (size() == 0 || other.size() == 0) return true;
  const auto [first, last] = first_and_last(*this);
  const auto [others_first, others_last] = first_and_last(other);
  std::int64_t pitch = 0;
  for (const Region* each : {this, &other}) {
    for (const std::int64_t stride : each->layout.strides) pitch = std::gcd(pitch, stride);
  }
  return last < others_first || others_last < first ||
         (pitch > 1 && (first - others_first) % pitch != 0);
}

std::optional<Part> find_part(const Tensor& x) {
  if (!ops::is_small_part(0, x.size())) return std::nullopt;
  Region region{x.shape(), contiguous_layout(x.shape())};
  Ref<Node> values, index;
  std::size_t axis = 0;
  {
    const std::lock_guard lock(graph::graph_mutex());
    Node* node = &tensor::node_of(x);
    if (is_zeros(*node)) return Part{Region::nowhere()};
    while (const std::optional<Region> inner = place_of_input(*node)) {
      const auto layout = compose(inner->shape, inner->layout, region.shape, region.layout);
      if (!layout) break;
      region = {inner->shape, *layout};
      node = node->inputs()[0].get();
    }
    const bool adds = node->kind() == Kind::kScatter && node->formula == &ops::addition() &&
                      is_zeros(*node->inputs()[2]) &&
                      ops::is_small_part(node->inputs()[0]->size, x.size());
    if (const auto own = adds ? reshaped(region, node->shape) : std::nullopt) {
      region = *own;
      index = node->inputs()[1];
      axis = node->axis();
      node = node->inputs()[0].get();
    }
    if (!ops::is_small_part(node->size, x.size())) return std::nullopt;
    values = Ref(node);
  }
  if (!index) return Part{region, reshape(tensor_for(values), region.shape)};
  const Part part{region, tensor_for(values), tensor_for(index), axis};
  const bool is_all = region.size() == x.size() && is_contiguous(region.shape, region.layout);
  return is_all ? part : flattened(part, x);
}

bool only_clears(const Tensor& x, const Tensor& origin) {
  const Node& node = tensor::node_of(x);
  const Node* const base = &tensor::node_of(origin);
  if (&node == base) return true;
  const std::lock_guard lock(graph::graph_mutex());
  if (node.inputs().empty() || node.inputs().back().get() != base) return false;
  if (node.kind() == Kind::kView)
    return node.size == base->size && is_contiguous(node.shape, *node.layout);
  return is_update(node.kind()) && is_zeros(*node.inputs()[0]);
}

bool clears_a_part(const Tensor& x, const Tensor& origin) {
  const Node& node = tensor::node_of(x);
  if (!is_update(node.kind()) || &node == &tensor::node_of(origin) || !only_clears(x, origin))
    return false;
  const std::lock_guard lock(graph::graph_mutex());
  return !node.is_computed() && ops::is_small_part(node.inputs()[0]->size, node.size);
}

Tensor cleared_after(const Tensor& x, const Tensor& read) {
  const Tensor zeros = ops::zeros_after(read);
  const Node& node = tensor::node_of(x);
  graph::Nodes inputs;
  {
    const std::lock_guard lock(graph::graph_mutex());
    inputs = node.inputs();
  }
  if (inputs.empty() || inputs[0]->shape != read.shape() ||
      &tensor::node_of(read).device != &node.device || read.dtype() != node.dtype)
    return x;
  Node &base = *inputs.back(), &source = tensor::node_of(zeros);
  const Tensor cleared =
      tensor::wrap(inputs.size() == 2 ? graph::make_overwrite(base, source, *node.layout)
                                      : graph::make_scatter(base, *inputs[1], source, node.axis(),
                                                            node.formula, node.distinct));
  return tensor::Internals::make(Ref(&tensor::node_of(cleared)), tensor::Internals::history(x));
}

}  // namespace frit::autodiff
