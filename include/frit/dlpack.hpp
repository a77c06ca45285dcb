#pragma once

// Sharing tensors with other libraries through DLPack 1.x, on the CPU and on CUDA devices. For the
// structs' members, include DLPack's own header.

#include <cstdint>
#include <memory>
#include <optional>

#include "frit/tensor.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#pragma GCC visibility push(default)
namespace frit {

/// DLPack's numbers for a device.
struct DLPackDevice {
  std::int32_t type = 1, id = 0;
};

/// The numbers under which DLPack knows the device.
DLPackDevice dlpack_device(Device device);
/// The reverse. Pinned host memory counts as the CPU's, and managed memory as its GPU's. Throws
/// `BufferError` for any device but the CPU and CUDA's.
Device device_from_dlpack(DLPackDevice device);

/// The `cudaStream_t` on which frit works on that CUDA device. What a producer has queued for a
/// tensor must be ordered before that stream, or be done, when `from_dlpack` is called.
std::intptr_t cuda_stream(Device device);

/// The options of `to_dlpack`.
struct ToDLPackOptions {
  /// Left out, it is the tensor's own.
  std::optional<Device> device{};
  /// Left out, a tensor is copied if it is not contiguous, or if a consumer's write would reach
  /// another tensor or pending work. With false, it is lent as it is, with its strides.
  std::optional<bool> copy{};
  /// The consumer's CUDA stream, which is made to wait for the tensor. 1 is the legacy default
  /// stream, 2 the per-thread one, and -1 none.
  std::intptr_t stream = 1;
};

/// Evaluates the tensor and lends its memory, marked read-only unless it was copied. The caller
/// must call the deleter once, from any thread. Throws `BufferError` if the options cannot be met,
/// or if the tensor is being differentiated.
DLManagedTensorVersioned* to_dlpack(const Tensor& x, const ToDLPackOptions& options = {});
/// The same for consumers before DLPack 1.0, which cannot be told that they must not write.
DLManagedTensor* to_legacy_dlpack(const Tensor& x, const ToDLPackOptions& options = {});

/// The options of `from_dlpack`.
struct FromDLPackOptions {
  /// Left out, it is where the memory lies.
  std::optional<Device> device{};
  /// Left out, only misaligned memory is copied. Shared memory must not change while frit may read
  /// it. A copy is made before the call returns.
  std::optional<bool> copy{};
};

/// A tensor on another library's memory, with any strides. It takes over `managed`, even if it
/// throws, and calls its deleter when it is no longer needed.
Tensor from_dlpack(DLManagedTensorVersioned* managed, const FromDLPackOptions& options = {});
/// The same for producers before DLPack 1.0.
Tensor from_dlpack(DLManagedTensor* managed, const FromDLPackOptions& options = {});

namespace detail {

/// The two halves of `from_dlpack`, for a binding that has to decide where deleters run.
std::shared_ptr<const void> take_over(DLManagedTensorVersioned* managed);
std::shared_ptr<const void> take_over(DLManagedTensor* managed);
/// `owner` points to what `take_over` gave.
Tensor from_taken_over(const std::shared_ptr<const void>& owner, const FromDLPackOptions& options);

}  // namespace detail
}  // namespace frit
#pragma GCC visibility pop
