// The CPU's engine and tensor cores want the channels of images last in memory, so a convolution
// gives its result that way. The work that follows is turned to match: it runs over the images as
// they lie, and its own result is channels-last too. So a network moves its channels once, and not
// at each layer.

#include <algorithm>

#include "fusion/lowerer.hpp"
#include "runtime/settings.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

/// Sequences have three axes, and volumes five.
bool may_be_images(const Shape& shape) { return shape.size() >= 3 && shape.size() <= 5; }

/// Extents or strides of (batch, channels, ...), with the channels moved to the end.
Shape with_channels_last(Shape axes) {
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

AxisSet with_channels_last(AxisSet axes, std::size_t rank) {
  return (axes & axis_bit(0)) | (axes >> 2 << 1) | (has_axis(axes, 1) ? axis_bit(rank - 1) : 0);
}

/// How a result of `shape` lies, if it is channels-last and has the other extents of `images`.
Layout channels_last_layout(const Shape& images, const Shape& shape) {
  Strides strides = contiguous_layout(with_channels_last(images)).strides;
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  const auto* next = strides.begin();
  Layout layout;
  for (const std::int64_t extent : shape) {
    while (extent > 1 && *next == 0) ++next;
    layout.strides.push_back(extent > 1 ? *next++ : 0);
  }
  return layout;
}

/// Whether a join's part has the axes of the whole, and does not run across them.
bool is_part_of_images(const PlanNode& join, const Shape& part) {
  const std::optional<Box> box = Box::walked_by(part, *join.layout, join.shape);
  return box && box->extents == part;
}

/// Where that part lies if the whole is channels-last.
Layout turned_place(const PlanNode& join, const Shape& part) {
  const Box box = *Box::walked_by(part, *join.layout, join.shape);
  const Box turned{with_channels_last(box.start), with_channels_last(box.extents)};
  return turned.within(contiguous_layout(with_channels_last(join.shape)));
}

}  // namespace

bool Lowerer::is_channels_last(NodeId id) const {
  const PlanNode& node = nodes[id];
  if (node.kind != Kind::kView || !may_be_images(node.shape)) return false;
  const Strides strides = under_views(id, node.shape).layout.strides;
  return strides[1] == 1 && std::any_of(strides.begin() + 2, strides.end(),
                                        [&](auto each) { return each >= node.shape[1]; });
}

bool Lowerer::should_turn(const PlanNode& node) const {
  const auto is_so = [&](NodeId id) {
    return nodes[id].size >= node.size && nodes[id].shape.size() == node.shape.size() &&
           is_channels_last(id);
  };
  switch (node.kind) {
    case Kind::kMap:
      return node.formula != &graph::kCopy && std::ranges::any_of(node.inputs, is_so);
    // The reduced axes must stay in their order, on which the bits depend.
    case Kind::kReduce:
      return (!has_axis(node.axes, 1) || node.axes >> 2 == 0) && is_channels_last(node.inputs[0]);
    case Kind::kGather: return node.axis() > 1 && is_channels_last(node.inputs[0]);
    case Kind::kScatter:
      return node.axis() > 1 && nodes[node.inputs[2]].kind == Kind::kConstant &&
             (is_channels_last(node.inputs[0]) || is_channels_last(node.inputs[1]));
    // The first part decides for all of a `concat`.
    case Kind::kOverwrite: {
      if (!is_join(node) || !runtime::settings().fuse) return false;
      const NodeId last = node.inputs.back();
      const bool follows = node.inputs.size() == 1
                               ? is_channels_last(last)
                               : nodes[last].is_turned && is_join(nodes[nodes[last].inputs[0]]);
      return follows && is_part_of_images(node, nodes[node.inputs[0]].shape);
    }
    default: return false;
  }
}

void Lowerer::keep_channels_last(PlanNode& node) {
  if (!should_turn(node)) return;
  Shape images = node.shape;
  if (node.kind == Kind::kReduce) {
    images = nodes[node.inputs[0]].shape;
    for (std::size_t axis = 0; axis < images.size(); ++axis) {
      if (has_axis(node.axes, axis)) images[axis] = 1;
    }
  }
  if (node.kind == Kind::kOverwrite)
    node.layout = std::make_shared<Layout>(turned_place(node, nodes[node.inputs[0]].shape));
  for (NodeId& input : node.inputs) {
    if (nodes[input].size == 1 && node.kind == Kind::kMap) continue;
    const Shape& own = nodes[input].shape;
    const Shape shape = replace_axes(own, 0, 0, Shape::filled(images.size() - own.size(), 1));
    const auto [base, layout, unit_stride] = under_views(input, shape);
    input = add_view(base, with_channels_last(shape),
                     {with_channels_last(layout.strides), layout.offset});
  }
  // The parts stay one chain, with no view between them.
  if (node.kind == Kind::kOverwrite && node.inputs.size() > 1)
    node.inputs[1] = nodes[node.inputs[1]].inputs[0];
  node.axes = with_channels_last(node.axes, images.size());
  const Layout layout = channels_last_layout(images, node.shape);
  if (node.kind == Kind::kReduce && is_contiguous(node.shape, layout)) return;
  PlanNode turned = node;
  turned.shape = with_channels_last(images);
  turned.commits = turned.store = false;
  turn_into_view(node, push(std::move(turned)), layout);
  node.is_turned = true;
}

}  // namespace frit::fusion
