#pragma once

// Tensors' memory, for the libraries that frit hands it to.

#include <functional>
#include <string>

#include "frit/tensor.hpp"

namespace frit::internal {

/// Contiguous memory on a tensor's own device, which the tensor keeps alive.
struct Block {
  Tensor tensor;
  std::byte* address;
};

/// Evaluates the tensor, and copies it if it is not contiguous. The block is for reading only.
Block block_of(const Tensor& x);

/// A block to be written before its tensor is used.
Block new_block(const Shape& shape, DType dtype, Device device);

/// Calls `work` with the device as this thread's own, for libraries that ask CUDA which that is.
[[gnu::visibility("default")]] void while_current(Device device, const std::function<void()>& work);

/// Bytes that tell a CUDA device from all others, whatever its number in this process.
std::string_view uuid_of(Device device);

/// Makes a CUDA device unusable, with that reason, since work that a library queued will not be
/// done.
void give_up_on(Device device, const std::string& reason);

}  // namespace frit::internal
