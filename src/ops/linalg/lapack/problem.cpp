#include "ops/linalg/lapack/problem.hpp"

namespace frit::ops::lapack {

Problem::Problem(const Tensors& inputs, const Tensors& outputs, const Options& own_options)
    : dtype(inputs[0].dtype()),
      options(own_options),
      inputs_(inputs.size()),
      batch_(batch_of(outputs[0].shape())),
      allocator_(device_of(outputs[0]).allocator()) {
  const std::size_t rank = batch_.size();
  operands_.reserve(inputs.size() + outputs.size());
  for (const Tensors* list : {&inputs, &outputs}) {
    for (const Tensor& each : *list) {
      const graph::Node& node = tensor::node_of(each);
      const Strides strides = node.storage().layout(node.shape).strides;
      const Matrix<std::byte> matrix{nullptr, static_cast<int>(node.shape[rank]),
                                     static_cast<int>(node.shape.back()), strides[rank],
                                     strides.back()};
      Strides steps;
      for (std::size_t axis = 0; axis < rank; ++axis)
        steps.push_back(node.shape[axis] == 1 ? 0 : strides[axis] * node.element_size);
      operands_.push_back({list == &inputs ? matrix : matrix.transposed(), node.data(), steps});
    }
  }
}

void Problem::move_to(std::int64_t position) {
  blocks_used_ = 0;
  for (Operand& each : operands_) each.matrix.data = each.first;
  for (std::size_t axis = batch_.size(); axis-- > 0; position /= batch_[axis]) {
    for (Operand& each : operands_) each.matrix.data += position % batch_[axis] * each.steps[axis];
  }
}

std::byte* Problem::next_block(std::int64_t bytes) {
  if (blocks_used_ == blocks_.size()) blocks_.emplace_back();
  Ref<runtime::Buffer>& block = blocks_[blocks_used_++];
  if (!block || block->bytes() < bytes)
    block = Ref<runtime::Buffer>::make(allocator_, std::max<std::int64_t>(bytes, 1));
  return block->data();
}

}  // namespace frit::ops::lapack
