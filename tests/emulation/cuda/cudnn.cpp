// Stands in for cuDNN's convolutions. It recommends algorithms that must not be used, and takes
// every liberty with precision that its caller leaves it.

#include <algorithm>
#include <limits>
#include <map>

#include "emulation/cuda/elements.hpp"
#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

enum Status : int {
  kOk = 0,
  kNoHandle = 1001,
  kBadParameter = 2000,
  kMisalignedPointer = 2003,
  kUnsupported = 3000,
  kWrongArchitecture = 3007,
  kAllocationFailed = 4004,
  kExecutionFailed = 5000,
};

constexpr int kCudnnBfloat16 = 9, kCrossCorrelation = 1, kFmaOnly = 3;
constexpr std::size_t kWorkspaceBytes = 1000;

/// In the order in which they are recommended. Only the last will do.
enum Algorithm : int {
  kRefused = 4,
  kTransformed = 5,
  kIrreproducible = 0,
  kGreedy = 2,
  kFailing = 3,
  kSound = 1
};

struct Candidate {
  int algorithm, status;
  float time;
  std::size_t memory;
  int determinism, math;
  std::array<int, 3> reserved;
};

struct Handle {
  Gpu* gpu;
  Stream* stream;
};

enum class Kind { kTensor, kFilter, kConvolution };

struct Descriptor {
  Kind kind;
  /// Negative until it is set.
  int type = -1;
  std::array<std::int64_t, 4> extents{};
  std::array<int, 2> padding{}, stride{}, dilation{};
  int groups = 1, math = 0;
  bool channels_last = false;

  /// Where the element with that row-major position lies.
  std::int64_t place_of(std::int64_t position) const {
    const std::int64_t pixels = extents[2] * extents[3], plane = position / pixels;
    if (!channels_last) return position;
    return (plane / extents[1] * pixels + position % pixels) * extents[1] + plane % extents[1];
  }
  std::int64_t size() const { return extents[0] * extents[1] * extents[2] * extents[3]; }
};

template <typename Object>
std::map<const void*, std::unique_ptr<Object>>& all() {
  static auto* const objects = new std::map<const void*, std::unique_ptr<Object>>;
  return *objects;
}

void require(bool holds, Status failure) {
  if (!holds) throw Status{failure};
}

Status serve(const std::function<void()>& body) {
  const std::lock_guard lock(machine().mutex);
  try {
    body();
    return kOk;
  } catch (const Status& failure) {
    return failure;
  } catch (const Result&) {
    return kExecutionFailed;
  }
}

template <typename Object>
void* add(Object object) {
  auto owner = std::make_unique<Object>(object);
  void* handle = owner.get();
  all<Object>()[handle] = std::move(owner);
  return handle;
}

Handle& handle_of(const void* handle) {
  require(all<Handle>().contains(handle), kNoHandle);
  Handle& own = *all<Handle>()[handle];
  require(own.gpu == &current_gpu(), kExecutionFailed);
  return own;
}

Descriptor& descriptor_of(const void* handle, Kind kind) {
  require(all<Descriptor>().contains(handle) && all<Descriptor>()[handle]->kind == kind,
          kBadParameter);
  return *all<Descriptor>()[handle];
}

Status create(void** handle, Kind kind) {
  return serve([&] { *handle = add(Descriptor{kind}); });
}

Status destroy(const void* handle, Kind kind) {
  return serve([&] { all<Descriptor>().erase(&descriptor_of(handle, kind)); });
}

int element_type(int type) {
  require((type >= 0 && type <= kFloat16) || type == kCudnnBfloat16, kBadParameter);
  return type == kCudnnBfloat16 ? kBfloat16 : type;
}

Status set_extents(void* handle, Kind kind, int format, int type,
                   std::array<std::int64_t, 4> extents) {
  return serve([&] {
    require((format == 0 || format == 1) && std::ranges::min(extents) > 0, kBadParameter);
    Descriptor& own = descriptor_of(handle, kind);
    own.type = element_type(type);
    own.extents = extents;
    own.channels_last = format == 1;
    require(own.size() <= std::numeric_limits<int>::max(), kUnsupported);
  });
}

/// The places of the three tensors in the arrays below.
enum Role : std::size_t { kX, kW, kY };

/// A convolution whose descriptors agree.
struct Problem {
  Problem(const void* own_handle, const std::array<const void*, 3>& given, const void* convolution)
      : handle(handle_of(own_handle)),
        tensors{descriptor_of(given[kX], Kind::kTensor), descriptor_of(given[kW], Kind::kFilter),
                descriptor_of(given[kY], Kind::kTensor)},
        windows(descriptor_of(convolution, Kind::kConvolution)),
        type(tensors[kX].type) {
    const auto &x = tensors[kX].extents, &w = tensors[kW].extents, &y = tensors[kY].extents;
    require(type >= 0 && tensors[kW].type == type && tensors[kY].type == type, kBadParameter);
    require(windows.type == (type == kFloat64 ? kFloat64 : kFloat32), kBadParameter);
    require(
        x[0] == y[0] && x[1] == w[1] * windows.groups && y[1] == w[0] && w[0] % windows.groups == 0,
        kBadParameter);
    for (std::size_t i = 0; i < 2; ++i) {
      const std::int64_t spare = x[2 + i] + std::int64_t{2} * windows.padding[i] -
                                 (w[2 + i] - 1) * windows.dilation[i] - 1;
      require(spare >= 0 && y[2 + i] == spare / windows.stride[i] + 1, kBadParameter);
    }
    require(type != kBfloat16 || handle.gpu->architecture >= 80, kWrongArchitecture);
  }

  /// Calls `visit` with the row-major positions in x, w and y of each term.
  void for_each_term(const auto& visit) const {
    const auto &x = tensors[kX].extents, &w = tensors[kW].extents, &y = tensors[kY].extents;
    const std::int64_t taps = w[1] * w[2] * w[3];
    for (std::int64_t at = 0; at < tensors[kY].size(); ++at) {
      const std::int64_t plane = at / (y[2] * y[3]), filter = plane % y[1];
      const std::int64_t first_plane =
          plane / y[1] * x[1] + filter / (y[1] / windows.groups) * w[1];
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t row = at / y[3] % y[2] * windows.stride[0] +
                                 tap / w[3] % w[2] * windows.dilation[0] - windows.padding[0];
        const std::int64_t column =
            at % y[3] * windows.stride[1] + tap % w[3] * windows.dilation[1] - windows.padding[1];
        if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) continue;
        visit(std::array{((first_plane + tap / (w[2] * w[3])) * x[2] + row) * x[3] + column,
                         filter * taps + tap, at});
      }
    }
  }

  void compute(const std::array<Address, 3>& addresses, Role result) const {
    const std::int64_t size = size_of(type);
    std::array<std::byte*, 3> data{};
    for (const Role role : {kX, kW, kY})
      data[role] =
          handle.gpu->locate(addresses[role], tensors[role].size() * size, kIllegalAddress);
    std::vector<double> sums(tensors[result].size());
    for_each_term([&](const std::array<std::int64_t, 3>& at) {
      double term = 1;
      for (const Role role : {kX, kW, kY}) {
        if (role == result) continue;
        const std::byte* place = data[role] + tensors[role].place_of(at[role]) * size;
        const bool in_tf32 = type == kFloat32 && windows.math != kFmaOnly;
        term *= in_tf32 ? shorten(read<float>(place), 13) : load(place, type);
      }
      sums[at[result]] += term;
    });
    for (std::int64_t i = 0; i < std::ssize(sums); ++i)
      store(data[result] + tensors[result].place_of(i) * size, type, sums[i]);
  }

  Handle handle;
  std::array<Descriptor, 3> tensors;
  Descriptor windows;
  int type;
};

Status rank(void* handle, const std::array<const void*, 3>& tensors, void* convolution, int room,
            int* count, Candidate* candidates) {
  return serve([&] {
    const Problem problem(handle, tensors, convolution);
    *count = 0;
    for (const Algorithm each :
         {kRefused, kTransformed, kIrreproducible, kGreedy, kFailing, kSound}) {
      if (*count == room || (each == kFailing && machine().lacks_sound_algorithm)) break;
      candidates[(*count)++] = {
          each, each == kRefused ? kUnsupported : kOk, -1, 0, each != kIrreproducible, 0, {}};
    }
  });
}

Status measure(void* handle, const std::array<const void*, 3>& tensors, void* convolution,
               int algorithm, std::size_t* bytes) {
  return serve([&] {
    const Problem problem(handle, tensors, convolution);
    require(algorithm != kRefused, kUnsupported);
    *bytes = algorithm == kGreedy ? std::size_t{1} << 36 : kWorkspaceBytes;
  });
}

Status run(Role result, void* handle, const std::array<const void*, 3>& tensors,
           const std::array<Address, 3>& addresses, void* convolution, int algorithm,
           Address workspace, std::size_t bytes, const void* alpha, const void* beta) {
  return serve([&] {
    const Problem problem(handle, tensors, convolution);
    const int factors = problem.windows.type;
    require(algorithm == kSound && load(static_cast<const std::byte*>(alpha), factors) == 1 &&
                load(static_cast<const std::byte*>(beta), factors) == 0,
            kUnsupported);
    require(bytes >= kWorkspaceBytes, kBadParameter);
    for (const Address each : addresses) require(each % 16 == 0, kMisalignedPointer);
    require(machine().convolution_failure == kOk,
            static_cast<Status>(machine().convolution_failure));
    ++machine().convolutions;
    problem.handle.stream->enqueue([=] {
      std::memset(problem.handle.gpu->locate(workspace, bytes, kIllegalAddress), 0xff, bytes);
      problem.compute(addresses, result);
    });
  });
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(int status) {
  switch (status) {
    case kOk: return "CUDNN_STATUS_SUCCESS";
    case kNoHandle: return "CUDNN_STATUS_NOT_INITIALIZED";
    case kBadParameter: return "CUDNN_STATUS_BAD_PARAM";
    case kMisalignedPointer: return "CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER";
    case kUnsupported: return "CUDNN_STATUS_NOT_SUPPORTED";
    case kWrongArchitecture: return "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH";
    case kAllocationFailed: return "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED";
    case kExecutionFailed: return "CUDNN_STATUS_EXECUTION_FAILED";
    default: return "CUDNN_UNKNOWN_STATUS";
  }
}

int cudnnCreate(void** handle) {
  return serve([&] {
    require(!machine().cudnn_cannot_start, kNoHandle);
    *handle = add(Handle{&current_gpu(), &current_gpu().default_stream});
  });
}

int cudnnSetStream(void* handle, void* stream) {
  return serve([&] { handle_of(handle).stream = &current_gpu().stream(stream); });
}

int cudnnCreateTensorDescriptor(void** handle) { return create(handle, Kind::kTensor); }
int cudnnCreateFilterDescriptor(void** handle) { return create(handle, Kind::kFilter); }
int cudnnCreateConvolutionDescriptor(void** handle) { return create(handle, Kind::kConvolution); }
int cudnnDestroyTensorDescriptor(void* handle) { return destroy(handle, Kind::kTensor); }
int cudnnDestroyFilterDescriptor(void* handle) { return destroy(handle, Kind::kFilter); }
int cudnnDestroyConvolutionDescriptor(void* handle) { return destroy(handle, Kind::kConvolution); }

int cudnnSetTensor4dDescriptor(void* handle, int format, int type, int n, int c, int h, int w) {
  return set_extents(handle, Kind::kTensor, format, type, {n, c, h, w});
}

int cudnnSetFilter4dDescriptor(void* handle, int type, int format, int k, int c, int h, int w) {
  return set_extents(handle, Kind::kFilter, format, type, {k, c, h, w});
}

int cudnnSetConvolution2dDescriptor(void* handle, int pad_h, int pad_w, int u, int v,
                                    int dilation_h, int dilation_w, int mode, int type) {
  return serve([&] {
    require(std::min(pad_h, pad_w) >= 0 && std::min({u, v, dilation_h, dilation_w}) > 0 &&
                mode == kCrossCorrelation,
            kBadParameter);
    Descriptor& own = descriptor_of(handle, Kind::kConvolution);
    own.type = element_type(type);
    own.padding = {pad_h, pad_w};
    own.stride = {u, v};
    own.dilation = {dilation_h, dilation_w};
  });
}

int cudnnSetConvolutionGroupCount(void* handle, int groups) {
  return serve([&] {
    require(groups > 0, kBadParameter);
    descriptor_of(handle, Kind::kConvolution).groups = groups;
  });
}

int cudnnSetConvolutionMathType(void* handle, int math) {
  return serve([&] {
    require(math >= 0 && math <= kFmaOnly, kBadParameter);
    descriptor_of(handle, Kind::kConvolution).math = math;
  });
}

int cudnnGetConvolutionForwardAlgorithm_v7(void* handle, void* x, void* w, void* convolution,
                                           void* y, int room, int* count, Candidate* candidates) {
  return rank(handle, {x, w, y}, convolution, room, count, candidates);
}

int cudnnGetConvolutionBackwardDataAlgorithm_v7(void* handle, void* w, void* y, void* convolution,
                                                void* x, int room, int* count,
                                                Candidate* candidates) {
  return rank(handle, {x, w, y}, convolution, room, count, candidates);
}

int cudnnGetConvolutionBackwardFilterAlgorithm_v7(void* handle, void* x, void* y, void* convolution,
                                                  void* w, int room, int* count,
                                                  Candidate* candidates) {
  return rank(handle, {x, w, y}, convolution, room, count, candidates);
}

int cudnnGetConvolutionForwardWorkspaceSize(void* handle, void* x, void* w, void* convolution,
                                            void* y, int algorithm, std::size_t* bytes) {
  return measure(handle, {x, w, y}, convolution, algorithm, bytes);
}

int cudnnGetConvolutionBackwardDataWorkspaceSize(void* handle, void* w, void* y, void* convolution,
                                                 void* x, int algorithm, std::size_t* bytes) {
  return measure(handle, {x, w, y}, convolution, algorithm, bytes);
}

int cudnnGetConvolutionBackwardFilterWorkspaceSize(void* handle, void* x, void* y,
                                                   void* convolution, void* w, int algorithm,
                                                   std::size_t* bytes) {
  return measure(handle, {x, w, y}, convolution, algorithm, bytes);
}

int cudnnConvolutionForward(void* handle, const void* alpha, void* x, Address x_data, void* w,
                            Address w_data, void* convolution, int algorithm, Address workspace,
                            std::size_t bytes, const void* beta, void* y, Address y_data) {
  return run(kY, handle, {x, w, y}, {x_data, w_data, y_data}, convolution, algorithm, workspace,
             bytes, alpha, beta);
}

int cudnnConvolutionBackwardData(void* handle, const void* alpha, void* w, Address w_data, void* y,
                                 Address y_data, void* convolution, int algorithm,
                                 Address workspace, std::size_t bytes, const void* beta, void* x,
                                 Address x_data) {
  return run(kX, handle, {x, w, y}, {x_data, w_data, y_data}, convolution, algorithm, workspace,
             bytes, alpha, beta);
}

int cudnnConvolutionBackwardFilter(void* handle, const void* alpha, void* x, Address x_data,
                                   void* y, Address y_data, void* convolution, int algorithm,
                                   Address workspace, std::size_t bytes, const void* beta, void* w,
                                   Address w_data) {
  return run(kW, handle, {x, w, y}, {x_data, w_data, y_data}, convolution, algorithm, workspace,
             bytes, alpha, beta);
}

}  // extern "C"
}  // namespace frit::emulation::cuda
