// frit against the real CUDA toolkit, which needs no GPU.

#include "cuda/emulated.hpp"
#include "platform/library.hpp"

#ifdef FRIT_REAL_NVRTC

#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

#include "backends/cuda/compiler.hpp"

namespace frit::testing {
namespace {

using cuda::Cublas;
using cuda::Driver;
using ::testing::ContainsRegex;
using ::testing::Not;

static_assert(Driver::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              Driver::kSharedBytesAttribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK &&
              Driver::kMajorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
              Driver::kMinorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR &&
              Driver::kNonBlockingStream == CU_STREAM_NON_BLOCKING &&
              Driver::kUntimedEvent == CU_EVENT_DISABLE_TIMING);
static_assert(Cublas::kOutOfMemory == CUBLAS_STATUS_ALLOC_FAILED && Cublas::kPlain == CUBLAS_OP_N &&
              Cublas::kTransposed == CUBLAS_OP_T && Cublas::kFloat32 == CUDA_R_32F &&
              Cublas::kFloat64 == CUDA_R_64F && Cublas::kFloat16 == CUDA_R_16F &&
              Cublas::kBfloat16 == CUDA_R_16BF && Cublas::kInFloat32 == CUBLAS_COMPUTE_32F &&
              Cublas::kInFloat64 == CUBLAS_COMPUTE_64F &&
              Cublas::kInTf32 == CUBLAS_COMPUTE_32F_FAST_TF32 &&
              Cublas::kNoNarrowReductions == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION &&
              Cublas::kAnyAlgorithm == CUBLAS_GEMM_DEFAULT);

/// A type in frit's terms: an enum is an int, and a handle is of no particular type.
template <typename Type>
struct Plain {
  using Is = std::conditional_t<std::is_enum_v<Type>, int, Type>;
};
template <typename Type>
struct Plain<Type*> {
  using Is = typename Plain<Type>::Is*;
};
template <typename Type>
  requires std::is_class_v<Type>
struct Plain<Type*> {
  using Is = void*;
};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using Is = typename Plain<Result>::Is(typename Plain<Parameters>::Is...);
};

template <typename Real, typename Declared>
void expect_declared(const platform::Symbol<Declared>& entry, const char* symbol) {
  static_assert(std::is_same_v<typename Plain<Real>::Is, typename Plain<Declared>::Is>);
  EXPECT_STREQ(entry.name, symbol);
}

// The headers turn a function's name into that of its current version, as it is expanded here.
#define QUOTED(name) #name
#define EXPECT_DECLARED(entry, name) expect_declared<decltype(name)>(entry, QUOTED(name))

TEST(Declarations, MatchTheDriversHeader) {
  const Driver& api = cuda::driver();
  EXPECT_DECLARED(api.error_name, cuGetErrorName);
  EXPECT_DECLARED(api.error_text, cuGetErrorString);
  EXPECT_DECLARED(api.init, cuInit);
  EXPECT_DECLARED(api.version, cuDriverGetVersion);
  EXPECT_DECLARED(api.count_devices, cuDeviceGetCount);
  EXPECT_DECLARED(api.get_device, cuDeviceGet);
  EXPECT_DECLARED(api.device_name, cuDeviceGetName);
  EXPECT_DECLARED(api.device_uuid, cuDeviceGetUuid_v2);
  EXPECT_DECLARED(api.device_attribute, cuDeviceGetAttribute);
  EXPECT_DECLARED(api.total_memory, cuDeviceTotalMem);
  EXPECT_DECLARED(api.retain_context, cuDevicePrimaryCtxRetain);
  EXPECT_DECLARED(api.push_context, cuCtxPushCurrent);
  EXPECT_DECLARED(api.pop_context, cuCtxPopCurrent);
  EXPECT_DECLARED(api.enable_peer, cuCtxEnablePeerAccess);
  EXPECT_DECLARED(api.synchronize_context, cuCtxSynchronize);
  EXPECT_DECLARED(api.create_stream, cuStreamCreate);
  EXPECT_DECLARED(api.synchronize, cuStreamSynchronize);
  EXPECT_DECLARED(api.wait_for_event, cuStreamWaitEvent);
  EXPECT_DECLARED(api.create_event, cuEventCreate);
  EXPECT_DECLARED(api.record_event, cuEventRecord);
  EXPECT_DECLARED(api.await_event, cuEventSynchronize);
  EXPECT_DECLARED(api.allocate_pinned, cuMemHostAlloc);
  EXPECT_DECLARED(api.destroy_event, cuEventDestroy);
  EXPECT_DECLARED(api.allocate, cuMemAlloc);
  EXPECT_DECLARED(api.free, cuMemFree);
  EXPECT_DECLARED(api.upload, cuMemcpyHtoDAsync);
  EXPECT_DECLARED(api.download, cuMemcpyDtoHAsync);
  EXPECT_DECLARED(api.copy_peer, cuMemcpyPeerAsync);
  EXPECT_DECLARED(api.load_module, cuModuleLoadData);
  EXPECT_DECLARED(api.unload_module, cuModuleUnload);
  EXPECT_DECLARED(api.get_function, cuModuleGetFunction);
  EXPECT_DECLARED(api.set_attribute, cuFuncSetAttribute);
  static_assert(Driver::kMostExtraSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_DECLARED(api.launch, cuLaunchKernelEx);
  using Option = Driver::LaunchOption;
  static_assert(Option::kOverlap == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                sizeof(Option) == sizeof(CUlaunchAttribute) &&
                offsetof(Option, value) == offsetof(CUlaunchAttribute, value) &&
                sizeof(Driver::Launch) == sizeof(CUlaunchConfig) &&
                offsetof(Driver::Launch, stream) == offsetof(CUlaunchConfig, hStream) &&
                offsetof(Driver::Launch, option_count) == offsetof(CUlaunchConfig, numAttrs));
}

TEST(Declarations, MatchNvrtcsHeader) {
  const cuda::Nvrtc api{cuda::open_toolkit_library("nvrtc")};
  EXPECT_DECLARED(api.error_name, nvrtcGetErrorString);
  EXPECT_DECLARED(api.version, nvrtcVersion);
  EXPECT_DECLARED(api.count_architectures, nvrtcGetNumSupportedArchs);
  EXPECT_DECLARED(api.get_architectures, nvrtcGetSupportedArchs);
  EXPECT_DECLARED(api.create, nvrtcCreateProgram);
  EXPECT_DECLARED(api.destroy, nvrtcDestroyProgram);
  EXPECT_DECLARED(api.compile, nvrtcCompileProgram);
  EXPECT_DECLARED(api.log.size, nvrtcGetProgramLogSize);
  EXPECT_DECLARED(api.log.get, nvrtcGetProgramLog);
  EXPECT_DECLARED(api.cubin.size, nvrtcGetCUBINSize);
  EXPECT_DECLARED(api.cubin.get, nvrtcGetCUBIN);
  EXPECT_DECLARED(api.ptx.size, nvrtcGetPTXSize);
  EXPECT_DECLARED(api.ptx.get, nvrtcGetPTX);
}

TEST(Declarations, MatchCublassHeader) {
  const Cublas api{cuda::open_toolkit_library("cublas")};
  EXPECT_DECLARED(api.error_name, cublasGetStatusName);
  EXPECT_DECLARED(api.error_text, cublasGetStatusString);
  EXPECT_DECLARED(api.create, cublasCreate);
  EXPECT_DECLARED(api.set_stream, cublasSetStream);
  EXPECT_DECLARED(api.set_math_mode, cublasSetMathMode);
  EXPECT_DECLARED(api.multiply_huge, cublasGemmStridedBatchedEx_64);
  // C++ sees overloads of this one, so its type has to be spelled out to pick the library's own.
  using Multiply = cublasStatus_t(
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*,
      cudaDataType, int, long long, const void*, cudaDataType, int, long long, const void*, void*,
      cudaDataType, int, long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  using Picked = decltype(static_cast<Multiply*>(cublasGemmStridedBatchedEx));
  expect_declared<std::remove_pointer_t<Picked>>(api.multiply, "cublasGemmStridedBatchedEx");
}

#if CUDNN_MAJOR == 9

using cuda::Cudnn;

static_assert(Cudnn::kUnsupported == CUDNN_STATUS_NOT_SUPPORTED &&
              CUDNN_STATUS_CATEGORY(Cudnn::kUnsupported + Cudnn::kKindOfStatus - 1) ==
                  Cudnn::kUnsupported &&
              Cudnn::kOutOfHostMemory == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED &&
              Cudnn::kOutOfMemory == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED &&
              Cudnn::kFloat32 == CUDNN_DATA_FLOAT && Cudnn::kFloat64 == CUDNN_DATA_DOUBLE &&
              Cudnn::kFloat16 == CUDNN_DATA_HALF && Cudnn::kBfloat16 == CUDNN_DATA_BFLOAT16 &&
              Cudnn::kCrossCorrelation == CUDNN_CROSS_CORRELATION &&
              Cudnn::kBestEngines == CUDNN_HEUR_MODE_A &&
              Cudnn::kFallbackEngines == CUDNN_HEUR_MODE_FALLBACK &&
              Cudnn::kUsesTensorCores == CUDNN_NUMERICAL_NOTE_TENSOR_CORE &&
              Cudnn::kPropagatesNans == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP &&
              Cudnn::kCompilesAtRunTime == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION &&
              Cudnn::kFloat == CUDNN_TYPE_FLOAT && Cudnn::kDouble == CUDNN_TYPE_DOUBLE);
static_assert(Cudnn::kConvolution == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR &&
              Cudnn::kEngine == CUDNN_BACKEND_ENGINE_DESCRIPTOR &&
              Cudnn::kConfiguration == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR &&
              Cudnn::kHeuristic == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR &&
              Cudnn::kPlan == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
              Cudnn::kGraph == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR &&
              Cudnn::kVariantPack == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR &&
              Cudnn::kTensor == CUDNN_BACKEND_TENSOR_DESCRIPTOR);

constexpr bool is(Cudnn::Attribute attribute, int name, int type) {
  return attribute.name == name && attribute.type == type;
}

// The handles' attributes are deprecated, for ones that early versions of cuDNN 9 lack.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static_assert(
    is(Cudnn::kSumType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE) &&
    is(Cudnn::kMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE) &&
    is(Cudnn::kDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kWindowStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64) &&
    is(Cudnn::kPaddingsAfter, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kPaddingsBefore, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kSpatialAxes, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64) &&
    is(Cudnn::kElementType, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE) &&
    is(Cudnn::kExtents, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kStrides, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64) &&
    is(Cudnn::kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64) &&
    is(Cudnn::kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE) &&
    is(Cudnn::kOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR) &&
    is(Cudnn::kRanking, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE) &&
    is(Cudnn::kRankedGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR) &&
    is(Cudnn::kRanked, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR) &&
    is(Cudnn::kOwnEngine, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR) &&
    is(Cudnn::kNumericalNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE) &&
    is(Cudnn::kBehaviorNotes, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE) &&
    is(Cudnn::kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE) &&
    is(Cudnn::kOwnConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
       CUDNN_TYPE_BACKEND_DESCRIPTOR) &&
    is(Cudnn::kWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64) &&
    is(Cudnn::kTensorIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64) &&
    is(Cudnn::kAddresses, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR) &&
    is(Cudnn::kWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR));
static_assert(Cudnn::kForward ==
              Cudnn::Direction{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                               {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}});
static_assert(Cudnn::kBackwardData ==
              Cudnn::Direction{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                               {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}});
static_assert(Cudnn::kBackwardFilter ==
              Cudnn::Direction{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                               {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}});

TEST(Declarations, MatchCudnnsHeader) {
  const Cudnn api{platform::Library({"libcudnn.so.9"})};
  EXPECT_DECLARED(api.error_name, cudnnGetErrorString);
  EXPECT_DECLARED(api.create, cudnnCreate);
  EXPECT_DECLARED(api.set_stream, cudnnSetStream);
  EXPECT_DECLARED(api.create_descriptor, cudnnBackendCreateDescriptor);
  EXPECT_DECLARED(api.destroy_descriptor, cudnnBackendDestroyDescriptor);
  EXPECT_DECLARED(api.finalize, cudnnBackendFinalize);
  EXPECT_DECLARED(api.set, cudnnBackendSetAttribute);
  EXPECT_DECLARED(api.get, cudnnBackendGetAttribute);
  EXPECT_DECLARED(api.execute, cudnnBackendExecute);
}

#endif

const cuda::Compiler& real_compiler() {
  static const cuda::Compiler compiler = [] {
    const Override no_emulation(platform::driver_folders(), {});
    return cuda::Compiler(platform::Library({FRIT_REAL_NVRTC}));
  }();
  return compiler;
}

/// The source of the one kernel that computes the tensor.
std::string source_of(const Tensor& result) {
  std::vector<std::string> sources;
  const Override watch(machine().launched, &sources);
  eval(result);
  EXPECT_EQ(sources.size(), 1U);
  return sources.at(0);
}

std::string ptx_of(const Tensor& result) {
  return real_compiler().load_or_compile(source_of(result),
                                         {.architecture = 90, .is_virtual = true});
}

// An addition or multiplication without `.rn` is one that ptxas may still contract.
TEST(RealNvrtc, FusesOnlyWhereAsked) {
  for (const DType dtype : {float32, float64}) {
    const Tensor x = on_gpu(normal({1024}, 1, dtype)), y = on_gpu(normal({1024}, 2, dtype));
    const std::string ptx = ptx_of(x * y + x);
    EXPECT_THAT(ptx, ::testing::AllOf(HasSubstr("mul.rn.f"), HasSubstr("add.rn.f")));
    EXPECT_THAT(ptx, Not(ContainsRegex("fma\\.|(add|mul)\\.f")));
    EXPECT_THAT(ptx_of(fma(x, y, x)), HasSubstr("fma.rn.f"));
  }
}

TEST(RealNvrtc, RoundsDivisionAndSquareRootCorrectlyAndKeepsSubnormals) {
  const Tensor x = on_gpu(normal({1024}, 1));
  const std::string ptx = ptx_of(sqrt(x) / x);
  EXPECT_THAT(ptx, ::testing::AllOf(HasSubstr("div.rn.f32"), HasSubstr("sqrt.rn.f32")));
  EXPECT_THAT(ptx, Not(ContainsRegex("\\.ftz|\\.approx|div\\.full")));
}

TEST(RealNvrtc, MovesSixteenBytesAtOnceAndKeepsNothingInLocalMemory) {
  for (const DType dtype : {float16, float32}) {
    const std::string ptx =
        ptx_of(on_gpu(normal({4096}, 1, dtype)) + on_gpu(normal({4096}, 2, dtype)));
    EXPECT_THAT(ptx, ContainsRegex("ld\\.global(\\.nc)?\\.(v4\\..32|v2\\..64)"));
    EXPECT_THAT(ptx, ContainsRegex("st\\.global\\.(v4\\..32|v2\\..64)"));
    EXPECT_THAT(ptx, Not(HasSubstr(".local")));
  }
}

TEST(RealNvrtc, GivesACubinForAKnownArchitectureAndItsLogForBadSource) {
  const cuda::Target target = real_compiler().target_for(90);
  const auto compile = [&](std::string_view statements) {
    return real_compiler().load_or_compile(handwritten(gpu_inside("cuda"), statements).text,
                                           target);
  };
  EXPECT_TRUE(compile(kAddStep).starts_with("\177ELF"));
  expect_error<DeviceError>([&] { compile("nowhere_declared;"); },
                            {"NVRTC_ERROR_COMPILATION", "nowhere_declared"});
}

TEST(RealNvrtc, HasTheLastWordOnEmulatedKernelsWhenAsked) {
  in_new_process([] {
    setenv("FRIT_TEST_NVRTC", FRIT_REAL_NVRTC, 1);
    gpu::Device& device = gpu_inside("cuda:0");
    device.build(handwritten(device, kAddStep));
    for (const int architecture : {80, 90}) {
      const std::string trap =
          fmt::format("\n#if __CUDA_ARCH__ == {}0\n#error trapped\n#endif", architecture);
      expect_error<DeviceError>([&] { device.build(handwritten(device, trap)); },
                                {fmt::format("for sm_{}", architecture), "trapped"});
    }
  });
}

}  // namespace
}  // namespace frit::testing

#else

TEST(RealToolkit, IsInstalled) {
  GTEST_SKIP() << "the build found no CUDA toolkit in CUDA_HOME, CUDA_PATH or /usr/local/cuda";
}

#endif
