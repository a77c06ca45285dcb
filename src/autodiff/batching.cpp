#include "autodiff/batching.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/operands.hpp"

namespace frit::autodiff {
namespace {

using graph::Kind;
using graph::Node;
using tensor::node_of;

Shape prepended(std::int64_t first, const Shape& rest) { return replace_axes(rest, 0, 0, {first}); }

/// The same map within each element of the batch, where one has `size` positions.
Layout over_batch(const Layout& layout, std::int64_t size, std::int64_t count) {
  return {prepended(count == 1 ? 0 : size, layout.strides), layout.offset};
}

/// Ready to broadcast with a batch of tensors of this rank.
Tensor aligned(const MaybeBatched& x, std::size_t rank) {
  if (!x.is_batched) return x.tensor;
  const Shape& own = x.tensor.shape();
  return reshape(x.tensor, replace_axes(own, 1, 0, Shape::filled(rank + 1 - own.size(), 1)));
}

/// With a batch axis, whose extent is 1 if it is not batched.
Tensor with_first_axis(const MaybeBatched& x) {
  return x.is_batched ? x.tensor : reshape(x.tensor, prepended(1, x.tensor.shape()));
}

/// A node like this one on these inputs. With `added` = 1, they all have one more axis in front.
Ref<Node> remake(const Node& node, const graph::Nodes& in, const Shape& shape, std::size_t added) {
  const auto layout = [&](std::int64_t size) {
    return added == 0 ? *node.layout : over_batch(*node.layout, size, shape[0]);
  };
  const bool joins = node.is_join();
  switch (node.kind()) {
    case Kind::kMap: return graph::make_map(*node.formula, node.dtype, shape, graph::Nodes(in));
    case Kind::kView: return graph::make_view(*in[0], shape, layout(node.inputs()[0]->size));
    case Kind::kReduce: return graph::make_reduce(*in[0], node.combine, node.axes << added, shape);
    case Kind::kMatmul: return graph::make_matmul(*in[0], *in[1], shape, node.precision);
    case Kind::kGather: return graph::make_gather(*in[0], *in[1], node.axis() + added);
    case Kind::kOverwrite:
      return in.size() > 1 ? graph::make_overwrite(*in[1], *in[0], layout(node.size), joins)
                           : graph::make_first_part(shape, *in[0], layout(node.size), joins);
    case Kind::kScatter:
      return graph::make_scatter(*in[2], *in[1], *in[0], node.axis() + added, node.formula,
                                 node.distinct);
    case Kind::kScan: return graph::make_scan(*in[0], node.axis() + added, *node.formula);
    case Kind::kTransfer: return graph::make_transfer(*in[0], node.device);
    case Kind::kBuffer:
    case Kind::kConstant:
    case Kind::kIota:
    case Kind::kTracer:
    case Kind::kDestination:
    case Kind::kPrimitive:
    case Kind::kOutput: break;
  }
  internal_error("this kind of node has no batching rule");
}

/// Input number `i` as the batched node needs it.
Tensor prepared(const Node& node, std::size_t i, const MaybeBatched& input, std::int64_t count) {
  const Kind kind = node.kind();
  if (kind == Kind::kMap) return aligned(input, node.shape.size());
  if (kind == Kind::kGather || (kind == Kind::kScatter && i == 1)) return with_first_axis(input);
  return stacked(input, count);
}

/// Each rule leaves one tall matmul where it can.
Tensor batched_matmul(const MaybeBatched& a, const MaybeBatched& b, const Shape& shape,
                      DType precision) {
  const Shape& left = a.tensor.shape();
  const std::size_t batch_axes = a.is_batched ? 1 : 0;
  if (b.is_batched && b.tensor.ndim() == 3 && left.size() > batch_axes + 2) {
    const Shape tall = replace_axes(left, batch_axes, left.size() - batch_axes - 1, {-1});
    return reshape(batched_matmul({reshape(a.tensor, tall), a.is_batched}, b,
                                  {shape[0], -1, shape.back()}, precision),
                   shape);
  }
  if (!a.is_batched && left.size() == 2 && shape.back() == 1) {
    return reshape(
        ops::multiply_matrices(matrix_transpose(b.tensor), matrix_transpose(a.tensor), precision),
        shape);
  }
  return ops::multiply_matrices(aligned(a, shape.size() - 1), aligned(b, shape.size() - 1),
                                precision);
}

/// Lays the batch's elements end to end along one of their own axes.
Tensor joined_along(const Tensor& batch, std::size_t axis) {
  const Tensor moved = moveaxis(batch, 0, axis);
  const Shape& shape = moved.shape();
  return reshape(moved, replace_axes(shape, axis, 2, {shape[axis] * shape[axis + 1]}));
}

bool is_zero(const Node& node) { return node.kind() == Kind::kConstant && node.value == Parts{}; }

bool adds_to_zeros(const Node& node) {
  if (node.kind() != Kind::kScatter) return false;
  const bool adds = node.formula == nullptr ? node.distinct : node.formula == &ops::addition();
  return adds && is_zero(*node.inputs()[2]);
}

bool is_among_zeros(const Node& node) {
  return node.kind() == Kind::kOverwrite && node.inputs().size() > 1 && is_zero(*node.inputs()[1]);
}

const ops::BilinearPrimitive* bilinear_primitive(const Node& node) {
  return dynamic_cast<const ops::BilinearPrimitive*>(node.primitive.get());
}

/// The sum of such a node over the batch, which lies along the first axis of two of its inputs.
Tensor sum_over_batch(const Node& node, const Tensor& a, const Tensor& b) {
  if (node.kind() == Kind::kPrimitive) return bilinear_primitive(node)->sum_over_batch(a, b);
  if (node.kind() == Kind::kMatmul) {
    return ops::multiply_matrices(joined_along(a, a.shape().size() - 2),
                                  joined_along(b, b.shape().size() - 3), node.precision);
  }
  return ops::scatter_add_along(tensor::Internals::make(node.inputs()[2], nullptr),
                                joined_along(b, node.axis()), joined_along(a, node.axis()),
                                node.axis());
}

}  // namespace

Tensor stacked(const MaybeBatched& x, std::int64_t count) {
  return x.is_batched ? x.tensor : broadcast_to(x.tensor, prepended(count, x.tensor.shape()));
}

MaybeBatched redo(const Node& node, std::span<const MaybeBatched> inputs, std::int64_t count) {
  if (node.kind() == Kind::kOutput) return inputs[0];
  graph::Nodes nodes;
  if (std::ranges::none_of(inputs, &MaybeBatched::is_batched)) {
    for (const MaybeBatched& input : inputs) nodes.push_back(Ref(&node_of(input.tensor)));
    return {tensor::wrap(remake(node, nodes, node.shape, 0)), false};
  }
  const Shape shape = prepended(count, node.shape);
  check_shape("vmap", shape);
  if (node.kind() == Kind::kMatmul)
    return {batched_matmul(inputs[0], inputs[1], shape, node.precision), true};
  for (std::size_t i = 0; i < inputs.size(); ++i)
    nodes.push_back(Ref(&node_of(prepared(node, i, inputs[i], count))));
  return {tensor::wrap(remake(node, nodes, shape, 1)), true};
}

std::vector<MaybeBatched> redo_primitive(const Node& call, std::span<const MaybeBatched> operands,
                                         std::int64_t count) {
  const auto& primitive = static_cast<const ops::Primitive&>(*call.primitive);
  const bool is_batched = std::ranges::any_of(operands, &MaybeBatched::is_batched);
  for (const Ref<Node>& each : call.destinations())
    check_shape("vmap", prepended(count, each->shape));
  ops::Tensors tensors;
  for (const MaybeBatched& each : operands) tensors.push_back(each.tensor);
  std::vector<MaybeBatched> outputs;
  for (Tensor& each : is_batched ? primitive.batch(operands, count, call.device)
                                 : primitive.apply(tensors, &call.device))
    outputs.push_back({std::move(each), is_batched});
  return outputs;
}

SumOverBatch::SumOverBatch(Node& node, std::uint64_t serial) : core_(&node) {
  while (core_->tracer == serial && (core_->kind() == Kind::kView || is_among_zeros(*core_))) {
    views_.push_back(core_);
    core_ = core_->inputs()[0].get();
  }
  std::ranges::reverse(views_);
  if (core_->tracer == serial && core_->kind() == Kind::kOutput &&
      bilinear_primitive(*core_->inputs()[1]) != nullptr)
    core_ = core_->inputs()[1].get();
  if (core_->tracer == serial && (core_->kind() == Kind::kMatmul ||
                                  core_->kind() == Kind::kPrimitive || adds_to_zeros(*core_))) {
    needs_ = {core_->inputs()[0].get(), core_->inputs()[1].get()};
  } else {
    needs_ = {core_};
  }
}

Tensor SumOverBatch::from(std::span<const MaybeBatched> values, std::int64_t count) const {
  const Tensor first = stacked(values[0], count);
  Tensor total = values.size() == 1 ? sum(first, {.axis = 0})
                                    : sum_over_batch(*core_, first, stacked(values[1], count));
  for (const Node* view : views_) {
    graph::Nodes inputs{Ref(&node_of(total))};
    if (view->kind() == Kind::kOverwrite) inputs.push_back(view->inputs()[1]);
    total = tensor::wrap(remake(*view, inputs, view->shape, 0));
  }
  return total;
}

}  // namespace frit::autodiff
