#include "backends/cuda/convolution.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "base/dtype.hpp"
#include "base/shape.hpp"
#include "runtime/buffer.hpp"
#include "runtime/settings.hpp"

namespace frit::cuda {
namespace {

using runtime::Convolution;
using Part = Convolution::Part;

/// An engine may have this much working memory, or as much as its tensors take.
constexpr std::int64_t kWorkspaceAllowance = std::int64_t{1} << 30;

std::optional<int> cudnn_type(DType dtype) {
  switch (dtype) {
    case float16: return Cudnn::kFloat16;
    case bfloat16: return Cudnn::kBfloat16;
    case float32: return Cudnn::kFloat32;
    case float64: return Cudnn::kFloat64;
    default: return std::nullopt;
  }
}

/// They would round float32 operands to TF32.
bool may_use_tensor_cores(DType dtype) { return dtype != float32 || runtime::settings().tf32; }

std::int64_t bytes_of(const Convolution& convolution, Part part) {
  return convolution.count_of(part) * element_bytes(convolution.dtype);
}

Descriptor describe(const Current& current, const Convolution& convolution, Part part) {
  const Shape shape = convolution.shape_of(part);
  const std::int64_t channels = shape[1], height = shape[2], width = shape[3];
  const std::int64_t image = channels * height * width;
  const Strides strides = convolution.channels_last ? Strides{image, 1, width * channels, channels}
                                                    : Strides{image, height * width, width, 1};
  Descriptor tensor(current, Cudnn::kTensor);
  tensor.set(current, Cudnn::kElementType, *cudnn_type(convolution.dtype));
  tensor.set(current, Cudnn::kExtents, std::ssize(shape), shape.begin());
  tensor.set(current, Cudnn::kStrides, std::ssize(strides), strides.begin());
  tensor.set(current, Cudnn::kTensorId, static_cast<std::int64_t>(part));
  tensor.set(current, Cudnn::kAlignment, Operation::kAlignment);
  tensor.finalize(current);
  return tensor;
}

Descriptor describe_windows(const Current& current, const Convolution& convolution) {
  using runtime::Window;
  Descriptor windows(current, Cudnn::kConvolution);
  const auto set_both = [&](Cudnn::Attribute attribute, std::int64_t Window::* field) {
    const std::array both{convolution.windows[0].*field, convolution.windows[1].*field};
    windows.set(current, attribute, std::ssize(both), both.data());
  };
  windows.set(current, Cudnn::kSumType, *cudnn_type(widened(convolution.dtype)));
  windows.set(current, Cudnn::kMode, Cudnn::kCrossCorrelation);
  windows.set(current, Cudnn::kSpatialAxes, std::int64_t{2});
  set_both(Cudnn::kPaddingsBefore, &Window::padding);
  set_both(Cudnn::kPaddingsAfter, &Window::padding);
  set_both(Cudnn::kDilations, &Window::dilation);
  set_both(Cudnn::kWindowStrides, &Window::stride);
  windows.finalize(current);
  return windows;
}

/// The operation comes last, after what it refers to.
std::vector<Descriptor> describe(const Current& current, const Convolution& convolution) {
  const Cudnn::Direction& direction = convolution.result == Part::kOutput  ? Cudnn::kForward
                                      : convolution.result == Part::kInput ? Cudnn::kBackwardData
                                                                           : Cudnn::kBackwardFilter;
  Descriptor operation(current, direction.kind);
  std::vector<Descriptor> all;
  const auto refer_to = [&](int name, Descriptor other) {
    operation.set(current, {name, Cudnn::kDescriptor}, all.emplace_back(std::move(other)).handle());
  };
  for (const Part part : Convolution::kParts)
    refer_to(direction.tensors[to_bits(part)], describe(current, convolution, part));
  refer_to(direction.convolution, describe_windows(current, convolution));
  const int factor = convolution.dtype == float64 ? Cudnn::kDouble : Cudnn::kFloat;
  operation.set(current, {direction.alpha, factor}, 1, scaling_factor(convolution.dtype, 1));
  operation.set(current, {direction.beta, factor}, 1, scaling_factor(convolution.dtype, 0));
  operation.finalize(current);
  all.push_back(std::move(operation));
  return all;
}

}  // namespace

std::shared_ptr<Operation> Convolver::operation_for(const Convolution& convolution) {
  const bool tensor_cores = may_use_tensor_cores(convolution.dtype);
  Key key = convolution.key();
  key.push_back(to_bits(tensor_cores));
  return operations_.get(key, [&] {
    std::int64_t bytes = 0;
    for (const Part part : Convolution::kParts) bytes += bytes_of(convolution, part);
    const Current current(context_);
    const std::lock_guard lock(mutex_);
    if (handle_ == nullptr) handle_ = start_cudnn(current);
    return std::make_shared<Operation>(
        current, handle_, describe(current, convolution),
        Operation::Allowances{tensor_cores, std::max(bytes, kWorkspaceAllowance)});
  });
}

bool Convolver::takes(const Convolution& convolution) {
  const auto fits = [&](Part part) {
    const std::int64_t count = convolution.count_of(part);
    return count > 0 && count <= std::numeric_limits<int>::max();
  };
  if (!cudnn_type(convolution.dtype) || !convolution.is_ordinary() ||
      !std::ranges::all_of(Convolution::kParts, fits) || !has_cudnn())
    return false;
  // Only tensor cores gain from that layout.
  if (convolution.channels_last && !is_half(convolution.dtype)) return false;
  try {
    const std::shared_ptr<Operation> operation = operation_for(convolution);
    const std::lock_guard lock(mutex_);
    return operation->has_engine();
  } catch (const DeviceError&) {
    return false;  // It cannot start, as when it does not suit the driver. Matmuls then serve.
  }
}

void Convolver::convolve(const Convolution& convolution, const std::byte* a, const std::byte* b,
                         std::byte* result, runtime::CachingAllocator& allocator) {
  const std::shared_ptr<Operation> operation = operation_for(convolution);
  const Current current(context_);
  const std::array operands = convolution.operands();
  std::array<const std::byte*, 3> tensors{};
  tensors[to_bits(operands[0])] = a;
  tensors[to_bits(operands[1])] = b;
  tensors[to_bits(convolution.result)] = result;
  // A slice can start anywhere. The device works in order, so a copy may be freed while it waits.
  std::array<std::optional<runtime::Buffer>, 3> copies;
  for (const Part part : operands) {
    const std::byte*& tensor = tensors[to_bits(part)];
    if (address_of(tensor) % Operation::kAlignment == 0) continue;
    const runtime::Buffer& copy =
        copies[to_bits(part)].emplace(allocator, bytes_of(convolution, part));
    current.call(driver().copy_peer, address_of(copy.data()), current.handle(), address_of(tensor),
                 current.handle(), copy.bytes(), current.stream());
    tensor = copy.data();
  }
  const std::lock_guard lock(mutex_);
  internal_check(operation->has_engine(), "cuDNN has no engine for this convolution");
  operation->run(current, tensors, allocator);
}

}  // namespace frit::cuda
