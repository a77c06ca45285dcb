#include "fusion/fused_kernel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace frit::fusion {

using graph::Kind;
using ir::Id;
using ir::Op;

Id FusedKernel::append(Operation operation) {
  operations.push_back(std::move(operation));
  return static_cast<Id>(operations.size() - 1);
}

std::size_t FusedKernel::add_accesses(NodeId node, DType type, const Layout& layout) {
  const auto parts = static_cast<std::int64_t>(parts_of(type));
  Access access{node, {layout.strides, layout.offset * parts}, parts};
  for (std::int64_t& stride : access.layout.strides) stride *= parts;
  for (std::int64_t part = 0; part < parts; ++part, ++access.layout.offset)
    accesses.push_back(access);
  return accesses.size() - parts_of(type);
}

Id FusedKernel::read(NodeId node, DType type, const Layout& layout) {
  return append({Op::kInput, type, {}, add_accesses(node, type, layout)});
}

Id FusedKernel::position(const Layout& layout) {
  accesses.push_back({kNoNode, layout});
  return append({Op::kPosition, int64, {}, accesses.size() - 1});
}

Id FusedKernel::distance(Id index, std::int64_t stride, DType type) {
  const auto parts = static_cast<std::int64_t>(parts_of(type));
  if (stride * parts == 1) return index;
  return append({Op::kMultiply,
                 int64,
                 {index, position({Strides::filled(shape.size(), 0), stride * parts})}});
}

void FusedKernel::write(const Result& result) {
  const DType type = operations[result.operation].type;
  append({Op::kOutput, type, {result.operation}, add_accesses(result.node, type, result.layout)});
}

// The extrema of floats have rules for NaN and zeros that the plain instructions lack.
bool can_unroll(const PlanGraph& nodes, const PlanNode& node) {
  constexpr std::int64_t kMostTerms = 12;
  return node.kind == Kind::kReduce && std::has_single_bit(node.axes) &&
         nodes[node.inputs[0]].shape[node.axis()] <= kMostTerms && !is_half(node.dtype) &&
         (node.combine == Op::kAdd || !is_inexact(node.dtype));
}

// If stacking takes a copy, that pays only for matrices of few rows.
MatmulShapes matmul_shapes(const PlanGraph& nodes, const PlanNode& matmul) {
  constexpr std::int64_t kManyRows = 64;
  const Shape& left = nodes[matmul.inputs[0]].shape;
  if (left.size() == 2 || nodes[matmul.inputs[1]].shape.size() > 2) return {matmul.shape, left};
  const Shape tall = stacked_rows(left);
  const Access found = follow_views(nodes, left, {matmul.inputs[0], contiguous_layout(left)});
  if (left[left.size() - 2] < std::min(matmul.shape.back(), kManyRows) ||
      compose(tall, contiguous_layout(tall), left, found.layout))
    return {stacked_rows(matmul.shape), tall};
  return {matmul.shape, left};
}

}  // namespace frit::fusion
