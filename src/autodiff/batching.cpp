#include "autodiff/batching.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "graph/product_routine.hpp"
#include "ops/indexing/movement.hpp"

namespace frit::autodiff {
namespace {

using graph::Kind;
using graph::Node;
using tensor::node_of;

Shape prepended(std::int64_t first, const Shape& rest) { return replace_axes(rest, 0, 0, {first}); }

/// The same map within each example, where one has `size` positions.
Layout for_each_example(const Layout& layout, std::int64_t size, std::int64_t count) {
  return {prepended(count == 1 ? 0 : size, layout.strides), layout.offset};
}

/// Ready to broadcast with examples of this rank.
Tensor aligned(const Examples& x, std::size_t rank) {
  if (!x.is_batched) return x.tensor;
  const Shape& own = x.tensor.shape();
  Shape shape = prepended(own[0], Shape::filled(rank + 1 - own.size(), 1));
  for (std::size_t axis = 1; axis < own.size(); ++axis) shape.push_back(own[axis]);
  return reshape(x.tensor, shape);
}

/// With a first axis, of extent 1 if all examples are the same.
Tensor with_first_axis(const Examples& x) {
  return x.is_batched ? x.tensor : reshape(x.tensor, prepended(1, x.tensor.shape()));
}

/// A node like this one on these inputs. With `added` = 1, they all have one more axis in front.
Ref<Node> remake(const Node& node, const graph::Inputs& in, const Shape& shape, std::size_t added) {
  const auto layout = [&](std::int64_t size) {
    return added == 0 ? *node.layout : for_each_example(*node.layout, size, shape[0]);
  };
  switch (node.kind()) {
    case Kind::kMap: return graph::make_map(*node.formula, node.dtype, shape, graph::Inputs(in));
    case Kind::kView: return graph::make_view(*in[0], shape, layout(node.inputs()[0]->size));
    case Kind::kReduce: return graph::make_reduce(*in[0], node.combine, node.axes << added, shape);
    case Kind::kMatmul: return graph::make_matmul(*in[0], *in[1], shape);
    case Kind::kGather: return graph::make_gather(*in[0], *in[1], node.axis() + added);
    case Kind::kOverwrite:
      return in[1] ? graph::make_overwrite(*in[1], *in[0], layout(node.size))
                   : graph::make_first_part(shape, *in[0], layout(node.size));
    case Kind::kScatter:
      return graph::make_scatter(*in[2], *in[1], *in[0], node.axis() + added, node.formula,
                                 node.distinct);
    case Kind::kScan: return graph::make_scan(*in[0], node.axis() + added, *node.formula);
    case Kind::kCall: return graph::make_call(node.routine, node.dtype, shape, in);
    case Kind::kTransfer: return graph::make_transfer(*in[0], node.device);
    case Kind::kBuffer:
    case Kind::kConstant:
    case Kind::kIota:
    case Kind::kTracer: break;
  }
  internal_error("a node without inputs cannot be made again");
}

/// Input number `i` as the batched node needs it.
Tensor prepared(const Node& node, std::size_t i, const Examples& input, std::int64_t count) {
  const Kind kind = node.kind();
  if (kind == Kind::kMap) return aligned(input, node.shape.size());
  if (kind == Kind::kGather || (kind == Kind::kScatter && i == 1)) return with_first_axis(input);
  return kind == Kind::kCall ? input.tensor : stacked(input, count);
}

// `matmul` makes one tall product where the second operand is a single matrix. A matrix times each
// example's vector is turned round to become one.
Tensor batched_product(const Node& node, const Examples& a, const Examples& b, const Shape& shape) {
  if (!a.is_batched && a.tensor.ndim() == 2 && shape.back() == 1)
    return reshape(matmul(matrix_transpose(b.tensor), matrix_transpose(a.tensor)), shape);
  return matmul(aligned(a, node.shape.size()), aligned(b, node.shape.size()));
}

/// Lays the examples end to end along one of their own axes.
Tensor joined_along(const Tensor& batch, std::size_t axis) {
  Shape order;
  Shape shape;
  for (std::size_t own = 0; own + 1 < batch.shape().size(); ++own) {
    if (own == axis) order.push_back(0);
    order.push_back(static_cast<std::int64_t>(own + 1));
    shape.push_back(batch.shape()[own + 1] * (own == axis ? batch.shape()[0] : 1));
  }
  return reshape(permute_dims(batch, order), shape);
}

bool adds_to_zeros(const Node& node) {
  if (node.kind() != Kind::kScatter) return false;
  const Node& base = *node.inputs()[2];
  const bool adds = node.formula == nullptr ? node.distinct : node.formula == &ops::addition();
  return adds && base.kind() == Kind::kConstant && base.value == Parts{};
}

const graph::ProductRoutine* product_routine(const Node& node) {
  return dynamic_cast<const graph::ProductRoutine*>(node.routine.get());
}

bool can_add_up_examples(const Node& node) {
  return node.kind() == Kind::kMatmul || adds_to_zeros(node) || product_routine(node) != nullptr;
}

/// The sum of such a node over the examples, which lie along the first axis of two of its inputs.
Tensor add_up_examples(const Node& node, const Tensor& a, const Tensor& b) {
  if (node.kind() == Kind::kMatmul)
    return matmul(joined_along(a, a.shape().size() - 2), joined_along(b, b.shape().size() - 3));
  if (node.kind() == Kind::kCall)
    return tensor::wrap(product_routine(node)->summed(node_of(a), node_of(b), a.shape()[0]));
  return ops::scatter_add_along(tensor::Internals::make(node.inputs()[2], nullptr),
                                joined_along(b, node.axis()), joined_along(a, node.axis()),
                                node.axis());
}

}  // namespace

Tensor stacked(const Examples& x, std::int64_t count) {
  return x.is_batched ? x.tensor : broadcast_to(x.tensor, prepended(count, x.tensor.shape()));
}

Examples redo(const Node& node, std::span<const Examples> inputs, std::int64_t count) {
  graph::Inputs nodes;
  if (std::ranges::none_of(inputs, &Examples::is_batched)) {
    for (std::size_t i = 0; i < inputs.size(); ++i) nodes[i] = Ref(&node_of(inputs[i].tensor));
    return {tensor::wrap(remake(node, nodes, node.shape, 0)), false};
  }
  const Shape shape = prepended(count, node.shape);
  check_shape("vmap", shape);
  if (node.kind() == Kind::kMatmul)
    return {batched_product(node, inputs[0], inputs[1], shape), true};
  std::array<bool, graph::kMaxInputs> is_batched{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    nodes[i] = Ref(&node_of(prepared(node, i, inputs[i], count)));
    is_batched[i] = inputs[i].is_batched;
  }
  return {tensor::wrap(node.kind() == Kind::kCall ? node.routine->batched(nodes, is_batched, count)
                                                  : remake(node, nodes, shape, 1)),
          true};
}

SumOverExamples::SumOverExamples(Node& node, std::uint64_t serial) : core_(&node) {
  while (core_->tracer == serial && core_->kind() == Kind::kView) {
    views_.push_back(core_);
    core_ = core_->inputs()[0].get();
  }
  std::ranges::reverse(views_);
  if (core_->tracer == serial && can_add_up_examples(*core_)) {
    needs_ = {core_->inputs()[0].get(), core_->inputs()[1].get()};
  } else {
    needs_ = {core_};
  }
}

Tensor SumOverExamples::from(std::span<const Examples> values, std::int64_t count) const {
  const Tensor first = stacked(values[0], count);
  Tensor total = values.size() == 1 ? sum(first, {.axis = 0})
                                    : add_up_examples(*core_, first, stacked(values[1], count));
  for (const Node* view : views_)
    total = tensor::wrap(graph::make_view(node_of(total), view->shape, *view->layout));
  return total;
}

}  // namespace frit::autodiff
