#include "kernel/terms.hpp"

#include <algorithm>

#include "frit/memory.hpp"
#include "graph/tracing.hpp"
#include "ops/elementwise/definition.hpp"
#include "tensor/internals.hpp"

namespace frit::kernel {
namespace {

using graph::Node;

const graph::Formula& formula_named(std::string_view name) {
  return dynamic_cast<const graph::Formula&>(
      **std::ranges::find(frit::internal::elementwise_ops(), name, &ops::ElementwiseOp::name));
}

TermIds pick(const TermIds& terms, const Shape& shape, const Layout& layout) {
  TermIds picked;
  for (const std::size_t position : positions(shape, layout)) picked.push_back(terms[position]);
  return picked;
}

}  // namespace

std::vector<std::size_t> positions(const Shape& shape, const Layout& layout) {
  std::vector<std::size_t> all;
  for (std::int64_t number = 0; number < element_count(shape); ++number) {
    std::int64_t position = layout.offset;
    std::int64_t rest = number;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      position += rest % shape[axis] * layout.strides[axis];
    all.push_back(static_cast<std::size_t>(position));
  }
  return all;
}

const graph::Formula& formula_to_combine(ir::Op combine) {
  return formula_named(combine == ir::Op::kAdd   ? "add"
                       : combine == ir::Op::kMin ? "minimum"
                       : combine == ir::Op::kMax ? "maximum"
                                                 : "multiply");
}

bool Terms::takes(graph::Kind kind) {
  return kind == graph::Kind::kMap || kind == graph::Kind::kView || kind == graph::Kind::kReduce ||
         kind == graph::Kind::kMatmul || kind == graph::Kind::kOverwrite;
}

TermId Terms::append(Term term) {
  list_.push_back(std::move(term));
  return list_.size() - 1;
}

const TermIds& Terms::add_leaves(Node& tracer) {
  Known& known = known_[&tracer] = {Ref(&tracer), {}};
  for (std::int64_t i = 0; i < tracer.size; ++i) known.terms.push_back(append({tracer.dtype}));
  return known.terms;
}

void Terms::add(Node& node) { known_[&node] = {Ref(&node), take_apart(node)}; }

TermIds Terms::of(Node& node) {
  if (graph::is_kernel_value(node)) return known_.at(&node).terms;
  if (node.kind() == graph::Kind::kConstant) {
    const Scalar value = decode(node.value[0], ir_dtype_of(node.dtype));
    return TermIds(static_cast<std::size_t>(node.size),
                   append({.dtype = node.dtype, .constant = value}));
  }
  const Memory memory = compact_memory_of(tensor::Internals::make(Ref(&node), nullptr));
  TermIds terms;
  for (std::size_t i = 0; i < static_cast<std::size_t>(node.size); ++i) {
    const std::byte* element = static_cast<const std::byte*>(memory.data) + i * size_of(node.dtype);
    terms.push_back(append({.dtype = node.dtype, .constant = read_element(element, node.dtype)}));
  }
  return terms;
}

TermIds Terms::spread(Node& input, const Shape& shape) {
  return pick(of(input), shape, broadcast_layout(input.shape, shape));
}

TermIds Terms::take_apart(const Node& node) {
  const graph::Nodes& inputs = node.inputs();
  switch (node.kind()) {
    case graph::Kind::kMap: return map(node);
    case graph::Kind::kView: return pick(of(*inputs[0]), node.shape, *node.layout);
    case graph::Kind::kReduce: return reduce(node);
    case graph::Kind::kMatmul: return multiply_matrices(node);
    default: break;
  }
  const TermIds part = of(*inputs[0]);
  TermIds whole =
      inputs.size() > 1 ? of(*inputs[1]) : TermIds(static_cast<std::size_t>(node.size), part[0]);
  std::size_t next = 0;
  for (const std::size_t position : positions(inputs[0]->shape, *node.layout))
    whole[position] = part[next++];
  return whole;
}

TermIds Terms::map(const Node& node) {
  std::vector<Term> elements(static_cast<std::size_t>(node.size), {node.dtype, node.formula});
  for (const Ref<Node>& input : node.inputs()) {
    const TermIds operands = spread(*input, node.shape);
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i].operands.push_back(operands[i]);
  }
  TermIds terms;
  for (Term& each : elements) terms.push_back(append(std::move(each)));
  return terms;
}

TermIds Terms::reduce(const Node& node) {
  Node& input = *node.inputs()[0];
  const graph::Formula& formula = formula_to_combine(node.combine);
  const auto combine = [&](TermId a, TermId b) { return append({node.dtype, &formula, {a, b}}); };
  const TermIds all = of(input);
  const Strides strides = contiguous_layout(input.shape).strides;
  TermIds results;
  for (const std::size_t first :
       positions(select_axes(input.shape, ~node.axes), {select_axes(strides, ~node.axes)})) {
    TermIds row = pick(all, select_axes(input.shape, node.axes),
                       {select_axes(strides, node.axes), static_cast<std::int64_t>(first)});
    results.push_back(reduce_block(std::move(row), combine));
  }
  return results;
}

TermIds Terms::multiply_matrices(const Node& node) {
  const std::size_t last = node.shape.size() - 1;
  const std::int64_t length = node.inputs()[0]->shape.back();
  const Shape left_shape = with_extent(node.shape, last, length);
  const Shape right_shape = with_extent(node.shape, last - 1, length);
  const TermIds left = spread(*node.inputs()[0], left_shape);
  const TermIds right = spread(*node.inputs()[1], right_shape);
  // The elements of an operand that meet at step k of each result's sum.
  const auto at_step = [&](const TermIds& terms, const Shape& shape, std::size_t axis,
                           std::int64_t k) {
    const Strides strides = contiguous_layout(shape).strides;
    return pick(terms, node.shape, {with_extent(strides, axis, 0), k * strides[axis]});
  };
  const DType wide = widened(node.dtype);
  TermIds sums(static_cast<std::size_t>(node.size), append({.dtype = wide, .constant = 0}));
  for (std::int64_t k = 0; k < length; ++k) {
    const TermIds a = at_step(left, left_shape, last, k);
    const TermIds b = at_step(right, right_shape, last - 1, k);
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = append(
          {k + 1 < length ? wide : node.dtype, &formula_named("fma"), {a[i], b[i], sums[i]}});
  }
  return sums;
}

}  // namespace frit::kernel
