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
using DescriptorHandle = struct OpaqueDescriptor*;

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
  /// Takes the grid's three extents, a workgroup's three, and the bytes of extra workgroup memory.
  Symbol<int(FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
             StreamHandle, void**, void**)>
      launch{library, "cuLaunchKernel"};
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

struct Cudnn {
  /// A status's thousands say what kind it is.
  static constexpr int kKindOfStatus = 1000;
  static constexpr int kUnsupported = 3000, kOutOfHostMemory = 4003, kOutOfMemory = 4004;
  static constexpr int kFloat32 = 0, kFloat64 = 1, kFloat16 = 2, kBfloat16 = 9;
  static constexpr int kDefaultMath = 0, kTensorCores = 1, kFmaOnly = 3;
  static constexpr int kChannelsFirst = 0, kChannelsLast = 1;
  static constexpr int kCrossCorrelation = 1, kDeterministic = 1;
  /// Each algorithm may be listed with and without tensor cores.
  static constexpr int kMostCandidates = 16;

  struct Candidate {
    int algorithm, status;
    float time;
    std::size_t memory;
    int determinism, math;
    int reserved[3];
  };

  platform::Library library;
  Symbol<const char*(int)> error_name{library, "cudnnGetErrorString"};
  Symbol<int(DnnHandle*)> create{library, "cudnnCreate"};
  Symbol<int(DnnHandle, StreamHandle)> set_stream{library, "cudnnSetStream"};

  struct Lifetime {
    Symbol<int(DescriptorHandle*)> create;
    Symbol<int(DescriptorHandle)> destroy;
  };
  Lifetime tensor{{library, "cudnnCreateTensorDescriptor"},
                  {library, "cudnnDestroyTensorDescriptor"}};
  Lifetime filter{{library, "cudnnCreateFilterDescriptor"},
                  {library, "cudnnDestroyFilterDescriptor"}};
  Lifetime convolution{{library, "cudnnCreateConvolutionDescriptor"},
                       {library, "cudnnDestroyConvolutionDescriptor"}};
  /// A format, a type and four extents. A filter takes the type first.
  using SetExtents = int(DescriptorHandle, int, int, int, int, int, int);
  Symbol<SetExtents> set_tensor{library, "cudnnSetTensor4dDescriptor"};
  Symbol<SetExtents> set_filter{library, "cudnnSetFilter4dDescriptor"};
  /// Two paddings, two strides, two dilations, the mode and the type to sum in.
  Symbol<int(DescriptorHandle, int, int, int, int, int, int, int, int)> set_convolution{
      library, "cudnnSetConvolution2dDescriptor"};
  Symbol<int(DescriptorHandle, int)> set_groups{library, "cudnnSetConvolutionGroupCount"};
  Symbol<int(DescriptorHandle, int)> set_math{library, "cudnnSetConvolutionMathType"};

  /// Each takes the two operands, the convolution and the result, in that order.
  struct Direction {
    using Descriptor = DescriptorHandle;
    Symbol<int(DnnHandle, Descriptor, Descriptor, Descriptor, Descriptor, int, int*, Candidate*)>
        rank;
    Symbol<int(DnnHandle, Descriptor, Descriptor, Descriptor, Descriptor, int, std::size_t*)>
        workspace;
    Symbol<int(DnnHandle, const void*, Descriptor, const void*, Descriptor, const void*, Descriptor,
               int, void*, std::size_t, const void*, Descriptor, void*)>
        run;
    /// Algorithms from this one on may go through a Fourier or Winograd transform, which can give a
    /// small result the wrong sign and turn an infinity into NaN.
    int first_indirect;
  };
  Direction forward{{library, "cudnnGetConvolutionForwardAlgorithm_v7"},
                    {library, "cudnnGetConvolutionForwardWorkspaceSize"},
                    {library, "cudnnConvolutionForward"},
                    4};
  Direction backward_data{{library, "cudnnGetConvolutionBackwardDataAlgorithm_v7"},
                          {library, "cudnnGetConvolutionBackwardDataWorkspaceSize"},
                          {library, "cudnnConvolutionBackwardData"},
                          2};
  Direction backward_filter{{library, "cudnnGetConvolutionBackwardFilterAlgorithm_v7"},
                            {library, "cudnnGetConvolutionBackwardFilterWorkspaceSize"},
                            {library, "cudnnConvolutionBackwardFilter"},
                            2};
};

}  // namespace frit::cuda
