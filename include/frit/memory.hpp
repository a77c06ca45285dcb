#pragma once

// Tensors from and to host memory. Those made here are on the CPU, whatever the default device.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// Elements in host memory, in the machine's byte order.
struct Memory {
  /// The element whose indices are all zero. It is aligned to the dtype's size, or for a complex
  /// dtype to its parts'.
  const void* data = nullptr;
  DType dtype = float32;
  Shape shape{};
  /// In elements, one per axis. Left empty, they are those of a contiguous row-major array.
  Strides strides{};
  /// Keeps `data` alive.
  std::shared_ptr<const void> owner{};
};

/// A tensor with a copy of the elements, made before the call returns. `owner` is not used.
Tensor copy_from(const Memory& memory);

/// A tensor on the elements themselves, which keeps `owner` for as long as it needs them. They must
/// not change while frit may read them, and evaluation may come long after this call.
Tensor share_from(const Memory& memory);

/// A tensor whose row-major bytes `fill` writes, straight into the tensor's own memory.
Tensor fill_from(const Shape& shape, DType dtype,
                 const std::function<void(std::span<std::byte>)>& fill);

/// Evaluates the tensor and exposes its memory, with the strides it has, for reading only. For a
/// tensor on a GPU, it is a copy.
Memory memory_of(const Tensor& x);

/// As `memory_of`, but contiguous and row-major, by a copy if need be.
Memory compact_memory_of(const Tensor& x);

}  // namespace frit
#pragma GCC visibility pop
