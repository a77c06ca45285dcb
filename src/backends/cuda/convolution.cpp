#include "backends/cuda/convolution.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "backends/cuda/matmul.hpp"
#include "base/dtype.hpp"
#include "base/shape.hpp"
#include "platform/vendors.hpp"
#include "runtime/buffer.hpp"
#include "runtime/settings.hpp"

namespace frit::cuda {
namespace {

using runtime::Convolution;
using Part = Convolution::Part;

/// An algorithm may have this much working memory, or as much as its tensors take.
constexpr std::int64_t kWorkspaceAllowance = std::int64_t{1} << 30;

/// What cuDNN may demand of an address. A slice of a tensor can start anywhere.
constexpr Address kAlignment = 16;

const auto& find_cudnn() {
  return platform::open_once([] {
    has_cublas();  // cuDNN opens a part of cuBLAS by name alone, and should find frit's.
    return Cudnn{platform::open_cuda_library("cudnn", {9})};
  });
}

const Cudnn& cudnn() { return find_cudnn().require(); }

bool is_out_of_memory(int status) {
  return status == Cudnn::kOutOfHostMemory || status == Cudnn::kOutOfMemory;
}

void check(const Current& current, const char* name, int status) {
  if (status == kSuccess) return;
  const std::string text =
      fmt::format("{}: {} failed: {}.", current.device().name, name, cudnn().error_name(status));
  if (is_out_of_memory(status)) fail<MemoryError>("{}", text);
  fail<DeviceError>("{} With FRIT_LIBRARIES=0, frit does without cuDNN.", text);
}

void call_cudnn(const Current& current, const auto& entry, auto... arguments) {
  check(current, entry.name, entry(arguments...));
}

bool is_unsupported(int status) {
  return status / Cudnn::kKindOfStatus == Cudnn::kUnsupported / Cudnn::kKindOfStatus;
}

std::optional<int> cudnn_type(DType dtype) {
  switch (dtype) {
    case float16: return Cudnn::kFloat16;
    case bfloat16: return Cudnn::kBfloat16;
    case float32: return Cudnn::kFloat32;
    case float64: return Cudnn::kFloat64;
    default: return std::nullopt;
  }
}

/// cuDNN's default would round float32 operands to TF32.
int math_for(DType dtype) {
  if (is_half(dtype)) return Cudnn::kTensorCores;
  return dtype == float32 && !runtime::settings().tf32 ? Cudnn::kFmaOnly : Cudnn::kDefaultMath;
}

std::int64_t bytes_of(const Convolution& convolution, Part part) {
  return convolution.count_of(part) * element_bytes(convolution.dtype);
}

using Descriptor = std::unique_ptr<OpaqueDescriptor, int (*)(DescriptorHandle)>;

Descriptor create(const Current& current, const Cudnn::Lifetime& kind) {
  DescriptorHandle created = nullptr;
  call_cudnn(current, kind.create, &created);
  return {created, kind.destroy.function};
}

Descriptor describe(const Current& current, const Convolution& convolution, Part part) {
  const Shape shape = convolution.shape_of(part);
  const int type = *cudnn_type(convolution.dtype);
  const int format = convolution.channels_last ? Cudnn::kChannelsLast : Cudnn::kChannelsFirst;
  Descriptor descriptor = create(current, part == Part::kWeight ? cudnn().filter : cudnn().tensor);
  if (part == Part::kWeight) {
    call_cudnn(current, cudnn().set_filter, descriptor.get(), type, format, shape[0], shape[1],
               shape[2], shape[3]);
  } else {
    call_cudnn(current, cudnn().set_tensor, descriptor.get(), format, type, shape[0], shape[1],
               shape[2], shape[3]);
  }
  return descriptor;
}

Descriptor describe_windows(const Current& current, const Convolution& convolution) {
  Descriptor descriptor = create(current, cudnn().convolution);
  const runtime::Window &rows = convolution.windows[0], &columns = convolution.windows[1];
  call_cudnn(current, cudnn().set_convolution, descriptor.get(), rows.padding, columns.padding,
             rows.stride, columns.stride, rows.dilation, columns.dilation, Cudnn::kCrossCorrelation,
             *cudnn_type(widened(convolution.dtype)));
  call_cudnn(current, cudnn().set_groups, descriptor.get(), convolution.groups);
  call_cudnn(current, cudnn().set_math, descriptor.get(), math_for(convolution.dtype));
  return descriptor;
}

}  // namespace

struct Convolver::Plan {
  struct Algorithm {
    int number, math;
    std::size_t workspace_bytes;
  };

  Plan(const Current& current, DnnHandle handle, const Convolution& convolution)
      : direction(convolution.result == Part::kOutput  ? cudnn().forward
                  : convolution.result == Part::kInput ? cudnn().backward_data
                                                       : cudnn().backward_filter),
        a(describe(current, convolution, convolution.operands()[0])),
        b(describe(current, convolution, convolution.operands()[1])),
        result(describe(current, convolution, convolution.result)),
        windows(describe_windows(current, convolution)) {
    std::int64_t bytes = 0;
    for (const Part part : Convolution::kParts) bytes += bytes_of(convolution, part);
    choose(current, handle, convolution.dtype, std::max(bytes, kWorkspaceAllowance));
  }

  /// By cuDNN's estimates and never by timing, so that each run of a program makes the same choice.
  void choose(const Current& current, DnnHandle handle, DType dtype, std::size_t most_bytes) {
    std::array<Cudnn::Candidate, Cudnn::kMostCandidates> ranked{};
    int count = 0;
    const int status = direction.rank(handle, a.get(), b.get(), windows.get(), result.get(),
                                      Cudnn::kMostCandidates, &count, ranked.data());
    if (is_unsupported(status)) return;
    check(current, direction.rank.name, status);
    for (const Cudnn::Candidate& each : std::span(ranked).first(count)) {
      if (each.status != kSuccess || each.determinism != Cudnn::kDeterministic ||
          each.algorithm >= direction.first_indirect)
        continue;
      // A candidate is ranked for one kind of math, which float32 may not be allowed.
      Algorithm algorithm{each.algorithm, is_half(dtype) ? each.math : math_for(dtype), 0};
      call_cudnn(current, cudnn().set_math, windows.get(), algorithm.math);
      if (direction.workspace(handle, a.get(), b.get(), windows.get(), result.get(), each.algorithm,
                              &algorithm.workspace_bytes) == kSuccess &&
          algorithm.workspace_bytes <= most_bytes)
        algorithms.push_back(algorithm);
    }
  }

  const Cudnn::Direction& direction;
  Descriptor a, b, result, windows;
  /// The sound ones, fastest first.
  std::vector<Algorithm> algorithms;
  /// How many of them cuDNN has offered and then refused to run.
  std::size_t refused = 0;
};

std::string describe_cudnn() {
  return find_cudnn().api ? fmt::format("cuDNN: found ({})\n", cudnn().library.path())
                          : fmt::format("cuDNN: missing ({})\n", find_cudnn().problem);
}

DnnHandle Convolver::handle(const Current& current) {
  if (handle_ == nullptr) {
    DnnHandle created = nullptr;
    call_cudnn(current, cudnn().create, &created);
    handle_ = created;
  }
  if (!is_started_) call_cudnn(current, cudnn().set_stream, handle_, current.stream());
  is_started_ = true;
  return handle_;
}

std::shared_ptr<Convolver::Plan> Convolver::plan_for(const Convolution& convolution) {
  Key key = convolution.key();
  key.push_back(math_for(convolution.dtype));
  return plans_.get(key, [&] {
    const Current current(context_);
    const std::lock_guard lock(mutex_);
    return std::make_shared<Plan>(current, handle(current), convolution);
  });
}

bool Convolver::takes(const Convolution& convolution) {
  const auto fits = [&](Part part) {
    const std::int64_t count = convolution.count_of(part);
    return count > 0 && count <= std::numeric_limits<int>::max();
  };
  if (!cudnn_type(convolution.dtype) || !convolution.is_ordinary() ||
      !std::ranges::all_of(Convolution::kParts, fits) || !find_cudnn().api)
    return false;
  // Only tensor cores gain from that layout.
  if (convolution.channels_last && !is_half(convolution.dtype)) return false;
  try {
    return !plan_for(convolution)->algorithms.empty();
  } catch (const DeviceError&) {
    return false;  // It cannot start, as when it does not suit the driver. Matmuls then serve.
  }
}

void Convolver::convolve(const Convolution& convolution, const std::byte* a, const std::byte* b,
                         std::byte* result, runtime::CachingAllocator& allocator) {
  const std::shared_ptr<Plan> plan = plan_for(convolution);
  internal_check(!plan->algorithms.empty(), "cuDNN has no algorithm for this convolution");
  // The device works in order, so these and the workspace may be freed while the convolution waits.
  std::array operands{a, b};
  std::array<std::optional<runtime::Buffer>, 2> copies;
  for (std::size_t i = 0; i < 2; ++i) {
    if (address_of(operands[i]) % kAlignment == 0) continue;
    const std::int64_t bytes = bytes_of(convolution, convolution.operands()[i]);
    std::byte* const copy = copies[i].emplace(allocator, bytes).data();
    const Current current(context_);
    current.call(driver().copy_peer, address_of(copy), current.handle(),
                 address_of(std::exchange(operands[i], copy)), current.handle(), bytes,
                 current.stream());
  }
  const Current current(context_);
  const std::lock_guard lock(mutex_);
  const auto run = [&](const Plan::Algorithm& algorithm) {
    std::optional<runtime::Buffer> workspace;
    if (algorithm.workspace_bytes > 0) workspace.emplace(allocator, algorithm.workspace_bytes);
    call_cudnn(current, cudnn().set_math, plan->windows.get(), algorithm.math);
    return plan->direction.run(handle(current), scaling_factor(convolution.dtype, 1), plan->a.get(),
                               operands[0], plan->b.get(), operands[1], plan->windows.get(),
                               algorithm.number, workspace ? workspace->data() : nullptr,
                               algorithm.workspace_bytes, scaling_factor(convolution.dtype, 0),
                               plan->result.get(), result);
  };
  // A lack of memory is no reason to go on: the bits would then depend on how much was free.
  int status = run(plan->algorithms[plan->refused]);
  while (status != kSuccess && !is_out_of_memory(status) &&
         plan->refused + 1 < plan->algorithms.size())
    status = run(plan->algorithms[++plan->refused]);
  check(current, plan->direction.run.name, status);
}

}  // namespace frit::cuda
