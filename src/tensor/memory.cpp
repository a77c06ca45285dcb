#include <cstdlib>

#include "frit/evaluation.hpp"
#include "tensor/devices.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

/// Validates the memory's description, and returns its layout.
Layout checked_layout(std::string_view op, const Memory& memory) {
  check_shape(op, memory.shape);
  const bool is_empty = element_count(memory.shape) == 0;
  if (memory.data == nullptr && !is_empty) {
    fail<ValueError>("{}: the data pointer is null, but shape {} has elements.", op, memory.shape);
  }
  if (!memory.strides.empty() && memory.strides.size() != memory.shape.size()) {
    fail<ValueError>("{}: strides {} do not match shape {}.", op, memory.strides, memory.shape);
  }
  if (memory.strides.empty() || is_empty) return contiguous_layout(memory.shape);
  Layout layout{memory.strides};
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis) {
    if (memory.shape[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

}  // namespace

Tensor fill_from(const Shape& shape, DType dtype,
                 const std::function<void(std::span<std::byte>)>& fill) {
  check_shape("fill_from", shape);
  const std::size_t bytes = static_cast<std::size_t>(element_count(shape)) * size_of(dtype);
  auto buffer = Ref<runtime::Buffer>::make(tensor::host_device().allocator(),
                                           static_cast<std::int64_t>(bytes));
  const std::span content(buffer->data(), bytes);
  fill(content);
  if (dtype == bool_) normalize_bools(content);
  return tensor::wrap(graph::make_buffer(tensor::host_device(), dtype, shape, {std::move(buffer)}));
}

Tensor copy_from(const Memory& memory) {
  const Strides strides = checked_layout("copy_from", memory).strides;
  return fill_from(memory.shape, memory.dtype, [&](std::span<std::byte> bytes) {
    copy_contiguous(static_cast<const std::byte*>(memory.data), memory.shape, strides,
                    size_of(memory.dtype), bytes.data());
  });
}

Tensor tensor::share_on(std::string_view op, runtime::Device& device, const Memory& memory) {
  const Layout layout = checked_layout(op, memory);
  if (element_count(memory.shape) == 0)
    return copy_from(memory).to_device(Internals::handle(device));
  const std::size_t size = size_of(memory.dtype);
  if (reinterpret_cast<std::uintptr_t>(memory.data) % size_of(real_of(memory.dtype)) != 0) {
    fail<ValueError>("{}: {} data must be aligned to {} bytes. Copy it instead.", op, memory.dtype,
                     size_of(real_of(memory.dtype)));
  }
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis) {
    span += std::abs(layout.strides[axis]) * (memory.shape[axis] - 1);
  }
  auto buffer =
      Ref<runtime::Buffer>::make(memory.data, span * static_cast<std::int64_t>(size), memory.owner);
  return tensor::wrap(
      graph::make_buffer(device, memory.dtype, memory.shape,
                         graph::Storage::of(std::move(buffer), memory.shape, layout)));
}

Tensor share_from(const Memory& memory) {
  return tensor::share_on("share_from", tensor::host_device(), memory);
}

Tensor tensor::computed_on_host(const Tensor& x) {
  eval(x);  // On its own device too, so that it stays computed there.
  graph::Node& node = node_of(x);
  if (node.device.is_host()) return Internals::make(Ref(&node), nullptr);
  Tensor copy = wrap(graph::make_transfer(node, host_device()));
  eval(copy);
  return copy;
}

Strides tensor::strides_for_others(const graph::Node& node) {
  Strides strides = node.storage().layout(node.shape).strides;
  for (std::size_t axis = node.shape.size(); axis-- > 0;) {
    if (node.shape[axis] != 1) continue;
    strides[axis] =
        axis + 1 == node.shape.size() ? 1 : std::abs(strides[axis + 1]) * node.shape[axis + 1];
  }
  return strides;
}

Memory memory_of(const Tensor& x) {
  const Tensor on_host = tensor::computed_on_host(x);
  const graph::Node& node = tensor::node_of(on_host);
  return {.data = node.data(),
          .dtype = node.dtype,
          .shape = node.shape,
          .strides = tensor::strides_for_others(node),
          .owner = std::make_shared<Ref<runtime::Buffer>>(node.storage().buffer)};
}

Memory compact_memory_of(const Tensor& x) {
  const Tensor on_host = tensor::computed_on_host(x);
  Memory memory = memory_of(on_host);
  if (tensor::node_of(on_host).storage().strides == nullptr) return memory;
  return memory_of(copy_from(memory));
}

}  // namespace frit
