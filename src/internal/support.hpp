#pragma once

// What `nn` and `distributed` need beyond the rest of the public API.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::internal {

/// Integers from 0 up to `count`, as `int64`. Any other is an `IndexError`: now if they are at hand
/// on the CPU, and else when they are evaluated.
Tensor checked_labels(std::string_view op, const Tensor& labels, std::int64_t count);

/// The slices of `table` along its first axis that such labels name.
Tensor rows_at(std::string_view op, const Tensor& table, const Tensor& labels);

/// Throws the `IndexError` that evaluating the tensors would, and computes no more than that takes.
/// All other failures pass, so after this a pending tensor is fit to replace a good one.
void run_index_checks(const std::vector<Tensor>& tensors);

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
void while_current(Device device, const std::function<void()>& work);

// The two parts of `info`.
std::string describe_engine();
std::string describe_communication();

}  // namespace frit::internal
