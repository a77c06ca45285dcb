#pragma once

// The few parts of NVIDIA's libraries that frit calls, declared here so that it builds without
// their headers. An enum of theirs is an int. tests/cuda compares all this with the real headers.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/error.hpp"
#include "platform/library.hpp"

namespace frit::cuda {

using platform::Symbol;

/// In all the libraries.
inline constexpr int kSuccess = 0;

using Address = unsigned long long;
inline Address address_of(const std::byte* pointer) { return std::bit_cast<Address>(pointer); }
using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using ProgramHandle = struct OpaqueProgram*;
using BlasHandle = struct OpaqueBlas*;
using DnnHandle = struct OpaqueDnn*;
using DescriptorHandle = void*;

/// The address of a 0 or a 1 in the type that cuBLAS and cuDNN sum products of this dtype in.
inline const void* scaling_factor(DType dtype, int value) {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  if (dtype == float64) return &kDoubles[value];
  return &kFloats[value];
}

struct Driver {
  static constexpr int kOutOfMemory = 2;
  static constexpr int kSharedBytesAttribute = 8, kMajorAttribute = 75, kMinorAttribute = 76;
  static constexpr unsigned kNonBlockingStream = 1, kUntimedEvent = 2;

  platform::Library library;
  Symbol<int(int, const char**)> error_name{library, "cuGetErrorName"};
  Symbol<int(int, const char**)> error_text{library, "cuGetErrorString"};
  Symbol<int(unsigned)> init{library, "cuInit"};
  Symbol<int(int*)> version{library, "cuDriverGetVersion"};

  Symbol<int(int*)> count_devices{library, "cuDeviceGetCount"};
  Symbol<int(int*, int)> get_device{library, "cuDeviceGet"};
  Symbol<int(char*, int, int)> device_name{library, "cuDeviceGetName"};
  struct Uuid {
    std::array<char, 16> bytes;
  };
  Symbol<int(Uuid*, int)> device_uuid{library, "cuDeviceGetUuid_v2"};
  Symbol<int(int*, int, int)> device_attribute{library, "cuDeviceGetAttribute"};
  Symbol<int(std::size_t*, int)> total_memory{library, "cuDeviceTotalMem_v2"};

  Symbol<int(ContextHandle*, int)> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Symbol<int(ContextHandle)> push_context{library, "cuCtxPushCurrent_v2"};
  Symbol<int(ContextHandle*)> pop_context{library, "cuCtxPopCurrent_v2"};
  Symbol<int(ContextHandle, unsigned)> enable_peer{library, "cuCtxEnablePeerAccess"};
  Symbol<int()> synchronize_context{library, "cuCtxSynchronize"};

  Symbol<int(StreamHandle*, unsigned)> create_stream{library, "cuStreamCreate"};
  Symbol<int(StreamHandle)> synchronize{library, "cuStreamSynchronize"};
  Symbol<int(StreamHandle, EventHandle, unsigned)> wait_for_event{library, "cuStreamWaitEvent"};
  Symbol<int(EventHandle*, unsigned)> create_event{library, "cuEventCreate"};
  Symbol<int(EventHandle, StreamHandle)> record_event{library, "cuEventRecord"};
  Symbol<int(EventHandle)> await_event{library, "cuEventSynchronize"};
  Symbol<int(EventHandle)> destroy_event{library, "cuEventDestroy_v2"};

  Symbol<int(Address*, std::size_t)> allocate{library, "cuMemAlloc_v2"};
  Symbol<int(Address)> free{library, "cuMemFree_v2"};
  Symbol<int(void**, std::size_t, unsigned)> allocate_pinned{library, "cuMemHostAlloc"};
  Symbol<int(Address, const void*, std::size_t, StreamHandle)> upload{library,
                                                                      "cuMemcpyHtoDAsync_v2"};
  Symbol<int(void*, Address, std::size_t, StreamHandle)> download{library, "cuMemcpyDtoHAsync_v2"};
  Symbol<int(Address, ContextHandle, Address, ContextHandle, std::size_t, StreamHandle)> copy_peer{
      library, "cuMemcpyPeerAsync"};

  Symbol<int(ModuleHandle*, const void*)> load_module{library, "cuModuleLoadData"};
  Symbol<int(ModuleHandle)> unload_module{library, "cuModuleUnload"};
  Symbol<int(FunctionHandle*, ModuleHandle, const char*)> get_function{library,
                                                                       "cuModuleGetFunction"};
  static constexpr int kMostExtraSharedBytes = 8;
  Symbol<int(FunctionHandle, int, int)> set_attribute{library, "cuFuncSetAttribute"};

  struct LaunchOption {
    /// With a value of 1, the kernel may start before the previous one has ended.
    static constexpr int kOverlap = 6;

    int name;
    alignas(8) std::array<int, 16> value;
  };
  struct Launch {
    std::array<unsigned, 3> grid, workgroup;
    unsigned extra_shared_bytes;
    StreamHandle stream;
    LaunchOption* options;
    unsigned option_count;
  };
  Symbol<int(const Launch*, FunctionHandle, void**, void**)> launch{library, "cuLaunchKernelEx"};
};

struct Nvrtc {
  platform::Library library;
  Symbol<const char*(int)> error_name{library, "nvrtcGetErrorString"};
  Symbol<int(int*, int*)> version{library, "nvrtcVersion"};
  Symbol<int(int*)> count_architectures{library, "nvrtcGetNumSupportedArchs"};
  Symbol<int(int*)> get_architectures{library, "nvrtcGetSupportedArchs"};

  Symbol<int(ProgramHandle*, const char*, const char*, int, const char* const*, const char* const*)>
      create{library, "nvrtcCreateProgram"};
  Symbol<int(ProgramHandle*)> destroy{library, "nvrtcDestroyProgram"};
  Symbol<int(ProgramHandle, int, const char* const*)> compile{library, "nvrtcCompileProgram"};

  struct Output {
    Symbol<int(ProgramHandle, std::size_t*)> size;
    Symbol<int(ProgramHandle, char*)> get;
  };
  Output log{{library, "nvrtcGetProgramLogSize"}, {library, "nvrtcGetProgramLog"}};
  Output cubin{{library, "nvrtcGetCUBINSize"}, {library, "nvrtcGetCUBIN"}};
  Output ptx{{library, "nvrtcGetPTXSize"}, {library, "nvrtcGetPTX"}};
};

struct Cublas {
  static constexpr int kOutOfMemory = 3;
  static constexpr int kPlain = 0, kTransposed = 1;
  static constexpr int kFloat32 = 0, kFloat64 = 1, kFloat16 = 2, kBfloat16 = 14;
  static constexpr int kInFloat32 = 68, kInFloat64 = 70, kInTf32 = 77;
  static constexpr int kNoNarrowReductions = 16;
  static constexpr int kAnyAlgorithm = -1;

  /// Takes two transpositions, m, n, k, alpha, A, B, beta, C, the count, the precision and the
  /// algorithm. A matrix is an address, a type, a leading dimension and a stride to the next.
  template <typename Int>
  using Multiply = int(BlasHandle, int, int, Int, Int, Int, const void*, const void*, int, Int,
                       long long, const void*, int, Int, long long, const void*, void*, int, Int,
                       long long, Int, int, int);

  platform::Library library;
  Symbol<const char*(int)> error_name{library, "cublasGetStatusName"};
  Symbol<const char*(int)> error_text{library, "cublasGetStatusString"};
  Symbol<int(BlasHandle*)> create{library, "cublasCreate_v2"};
  Symbol<int(BlasHandle, StreamHandle)> set_stream{library, "cublasSetStream_v2"};
  Symbol<int(BlasHandle, int)> set_math_mode{library, "cublasSetMathMode"};
  Symbol<Multiply<int>> multiply{library, "cublasGemmStridedBatchedEx"};
  Symbol<Multiply<std::int64_t>> multiply_huge{library, "cublasGemmStridedBatchedEx_64"};
};

/// Its graph interface, in which everything is a descriptor with attributes.
struct Cudnn {
  /// A status's thousands say what kind it is.
  static constexpr int kKindOfStatus = 1000;
  static constexpr int kUnsupported = 3000, kOutOfHostMemory = 4003, kOutOfMemory = 4004;
  static constexpr int kFloat32 = 0, kFloat64 = 1, kFloat16 = 2, kBfloat16 = 9;
  static constexpr int kCrossCorrelation = 1;
  /// The engines that it expects to be fastest, and those that take nearly anything.
  static constexpr int kBestEngines = 3, kFallbackEngines = 2;
  /// Numerical notes on an engine. All others mean a loss of accuracy or of reproducibility.
  static constexpr int kUsesTensorCores = 0, kPropagatesNans = 9;
  /// A note on its behaviour.
  static constexpr int kCompilesAtRunTime = 0;

  // Kinds of descriptor.
  static constexpr int kConvolution = 1, kEngine = 2, kConfiguration = 3, kHeuristic = 4, kPlan = 5;
  static constexpr int kGraph = 15, kVariantPack = 16, kTensor = 17;

  // Types of attribute.
  static constexpr int kHandle = 0, kDataType = 1, kInt64 = 3, kFloat = 4, kDouble = 5;
  static constexpr int kPointer = 6, kConvolutionMode = 7, kHeuristicMode = 8, kNumericalNote = 11;
  static constexpr int kDescriptor = 15, kBehaviorNote = 19;

  struct Attribute {
    int name, type;
  };
  static constexpr Attribute kSumType{100, kDataType}, kMode{101, kConvolutionMode},
      kDilations{102, kInt64}, kWindowStrides{103, kInt64}, kPaddingsAfter{104, kInt64},
      kPaddingsBefore{105, kInt64}, kSpatialAxes{106, kInt64};
  static constexpr Attribute kAlignment{900, kInt64}, kElementType{901, kDataType},
      kExtents{902, kInt64}, kStrides{903, kInt64}, kTensorId{906, kInt64};
  static constexpr Attribute kGraphHandle{800, kHandle}, kOperations{801, kDescriptor};
  static constexpr Attribute kRanking{200, kHeuristicMode}, kRankedGraph{201, kDescriptor},
      kRanked{202, kDescriptor};
  static constexpr Attribute kOwnEngine{300, kDescriptor}, kNumericalNotes{1303, kNumericalNote},
      kBehaviorNotes{1305, kBehaviorNote};
  static constexpr Attribute kPlanHandle{400, kHandle}, kOwnConfiguration{401, kDescriptor},
      kWorkspaceBytes{402, kInt64};
  static constexpr Attribute kTensorIds{1000, kInt64}, kAddresses{1001, kPointer},
      kWorkspace{1003, kPointer};

  /// A kind of operation, and the names of its attributes.
  struct Direction {
    int kind, alpha, beta, convolution;
    /// Of the input, the weight and the output.
    std::array<int, 3> tensors;

    friend bool operator==(const Direction&, const Direction&) = default;
  };
  static constexpr Direction kForward{10, 700, 701, 702, {704, 703, 705}},
      kBackwardData{12, 706, 707, 708, {710, 709, 711}},
      kBackwardFilter{11, 712, 713, 714, {716, 715, 717}};

  platform::Library library;
  Symbol<const char*(int)> error_name{library, "cudnnGetErrorString"};
  Symbol<int(DnnHandle*)> create{library, "cudnnCreate"};
  Symbol<int(DnnHandle, StreamHandle)> set_stream{library, "cudnnSetStream"};

  Symbol<int(int, DescriptorHandle*)> create_descriptor{library, "cudnnBackendCreateDescriptor"};
  Symbol<int(DescriptorHandle)> destroy_descriptor{library, "cudnnBackendDestroyDescriptor"};
  Symbol<int(DescriptorHandle)> finalize{library, "cudnnBackendFinalize"};
  /// Both take an attribute's name and type, and a count of elements.
  Symbol<int(DescriptorHandle, int, int, std::int64_t, const void*)> set{
      library, "cudnnBackendSetAttribute"};
  Symbol<int(DescriptorHandle, int, int, std::int64_t, std::int64_t*, void*)> get{
      library, "cudnnBackendGetAttribute"};
  /// Takes a plan and a variant pack.
  Symbol<int(DnnHandle, DescriptorHandle, DescriptorHandle)> execute{library,
                                                                     "cudnnBackendExecute"};
};

}  // namespace frit::cuda
