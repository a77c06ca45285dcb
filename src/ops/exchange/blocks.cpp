// Tensors' memory, for libraries that frit hands it to.

#include "internal/blocks.hpp"
#include "frit/evaluation.hpp"
#include "frit/rearranging.hpp"
#include "tensor/history.hpp"

namespace frit {

internal::Block internal::block_of(const Tensor& x) {
  Tensor own = tensor::detached(x);
  eval(own);
  if (tensor::node_of(own).storage().strides != nullptr) eval(own = copy(own));
  return {own, own.size() == 0 ? nullptr : tensor::node_of(own).data()};
}

internal::Block internal::new_block(const Shape& shape, DType dtype, Device device) {
  check_shape("new_block", shape);
  runtime::Device& home = tensor::Internals::inside(device);
  auto buffer =
      Ref<runtime::Buffer>::make(home.allocator(), element_count(shape) * element_bytes(dtype));
  std::byte* address = buffer->data();
  return {tensor::wrap(graph::make_buffer(home, dtype, shape, {std::move(buffer)})), address};
}

void internal::while_current(Device device, const std::function<void()>& work) {
  tensor::Internals::inside(device).while_current(work);
}

std::string_view internal::uuid_of(Device device) {
  return tensor::Internals::inside(device).uuid();
}

void internal::give_up_on(Device device, const std::string& reason) {
  tensor::Internals::inside(device).give_up(reason);
}

}  // namespace frit
