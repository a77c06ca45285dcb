// Tensor cores want the channels of images last in memory, so a convolution on them gives its
// result that way. The work that follows is turned to match: it runs over the images as they lie,
// and its own result is channels-last too. So a network moves its channels once, and not at each
// layer.

#include <algorithm>

#include "fusion/lowerer.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

constexpr std::size_t kImageRank = 4;

/// Extents or strides of (batch, channels, height, width), with the channels moved to the end.
Shape with_channels_last(const Shape& axes) { return {axes[0], axes[2], axes[3], axes[1]}; }

/// How images of that shape lie if they are channels-last.
Layout channels_last_layout(const Shape& shape) {
  const Strides strides = contiguous_layout(with_channels_last(shape)).strides;
  return {{strides[0], strides[3], strides[1], strides[2]}};
}

/// The axes of a reduction over channels-last images. There are none unless both the reduced and
/// the kept axes stay in their order, on which the result's bits and layout depend.
AxisSet moved_axes(AxisSet axes) {
  const AxisSet batch = axes & axis_bit(0), pixels = axis_bit(2) | axis_bit(3);
  if (axes == (batch | pixels)) return batch | pixels >> 1;
  return axes == (batch | axis_bit(1)) ? batch | axis_bit(3) : 0;
}

}  // namespace

/// If the node is a view that makes channels-last images of another, that one.
NodeId Lowerer::channels_last_base(NodeId id) const {
  const PlanNode& node = nodes[id];
  if (node.kind != Kind::kView || node.shape.size() != kImageRank) return kNoNode;
  const auto [base, layout, unit_stride] = under_views(id, node.shape);
  const bool is_so = nodes[base].size == node.size && !is_contiguous(node.shape, layout) &&
                     layout == channels_last_layout(node.shape);
  return is_so ? base : kNoNode;
}

void Lowerer::keep_channels_last(PlanNode& node) {
  const auto moved = [&](NodeId id) {
    const Shape own = nodes[id].shape;
    if (nodes[id].size == 1) return id;
    const Shape images = replace_axes(own, 0, 0, Shape::filled(kImageRank - own.size(), 1));
    const Shape shape = with_channels_last(images);
    if (const NodeId base = channels_last_base(id); base != kNoNode)
      return add_view(base, shape, contiguous_layout(shape));
    return add_view(id, shape, {with_channels_last(contiguous_layout(images).strides)});
  };
  const auto is_channels_last = [&](NodeId id) {
    return nodes[id].size >= node.size && channels_last_base(id) != kNoNode;
  };
  const bool can_turn = node.kind == Kind::kMap
                            ? node.formula != &graph::kCopy && node.shape.size() == kImageRank
                            : node.kind == Kind::kReduce && moved_axes(node.axes) != 0;
  if (!can_turn || std::ranges::none_of(node.inputs, is_channels_last)) return;
  for (NodeId& input : node.inputs) input = moved(input);
  if (node.kind == Kind::kReduce) {
    node.axes = moved_axes(node.axes);
    return;
  }
  PlanNode turned = node;
  turned.shape = with_channels_last(node.shape);
  turned.commits = turned.store = false;
  turn_into_view(node, push(std::move(turned)), channels_last_layout(node.shape));
}

}  // namespace frit::fusion
