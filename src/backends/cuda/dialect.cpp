#include <bit>

#include "backends/gpu/backends.hpp"

namespace frit::cuda {
namespace {

// NVRTC has no headers of its own, so the half conversions are written as the instructions. Those
// drop a NaN's sign, which `signbit` and `copysign` would show, so it is put back.
//
// NVIDIA's assembler miscompiles integer negation. From sm_90 on, it drops the minus as it merges
// `max(max(y, -x), z)` into one instruction, and it does not wrap the `neg` or `abs` of 16 bits. It
// does that to inline PTX too. So values are subtracted from a zero in constant memory, which the
// compilers must assume that the host can change.
//
// From sm_90 on, a kernel is started while the one before it still runs, and waits for that with
// its first statement. This hides most of the gap between short kernels.
constexpr std::string_view kPrelude = R"(#ifdef __CUDA_ARCH__
__device__ inline float widen_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
__device__ inline unsigned short narrow_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
__device__ inline unsigned nearest_bfloat16(float value) {
  unsigned bits = __float_as_uint(value);
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(value), "f"(0.0f));
  return bits;
#else
  return (value != value ? 0x7fff0000u : bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u;
#endif
}
#endif
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
__device__ inline int dot_bytes(int a, int b, int sum) {
#if __CUDA_ARCH__ >= 610
  return __dp4a(a, b, sum);
#else
  for (int bit = 0; bit < 32; bit += 8) sum += (signed char)(a >> bit) * (signed char)(b >> bit);
  return sum;
#endif
}
__constant__ unsigned frit_zeros[64] = {};
template <typename To, typename From>
__device__ inline To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
__device__ inline float from_float16(unsigned short bits) {
  return bit_cast<float>(bit_cast<unsigned>(widen_half(bits)) | (bits & 0x8000u) << 16);
}
__device__ inline unsigned short to_float16(float value) {
  return narrow_to_half(value) | (bit_cast<unsigned>(value) >> 16 & 0x8000u);
}
__device__ inline float round_to_bfloat16(float value) {
  return bit_cast<float>(nearest_bfloat16(value) | (bit_cast<unsigned>(value) & 0x80000000u));
}
)";

std::string_view type_name(DType type) {
  switch (type) {
    case int8: return "signed char";
    case int16: return "short";
    case int32: return "int";
    case int64: return "long long";
    case uint8: return "unsigned char";
    case uint16: return "unsigned short";
    case uint32: return "unsigned";
    case uint64: return "unsigned long long";
    case float32: return "float";
    default: return "double";
  }
}

std::string head(const std::vector<gpu::Declaration>& declarations, gpu::Workgroups workgroups) {
  std::string list;
  for (const auto& [parameter, type, name] : declarations)
    list += fmt::format("{}\n    {} {}", list.empty() ? "" : ",", type, name);
  return fmt::format(
      "extern \"C\" __global__ void __launch_bounds__({}{}) {}({}) {{\n  "
      "await_earlier_kernels();\n",
      workgroups.size, workgroups.resident > 0 ? fmt::format(", {}", workgroups.resident) : "",
      gpu::kEntryName, list);
}

// The launches' parameters are one array, which is searched by halves. A batch that is not full
// repeats its last count.
std::string batch_head(const std::vector<gpu::Declaration>& declarations,
                       gpu::Workgroups workgroups) {
  const int batch = workgroups.batch;
  std::string fields, own;
  for (const auto& [parameter, type, name] : declarations) {
    fields += fmt::format("  alignas(8) {} {};\n", type, name);
    own += fmt::format("  {0} const {1} = batch.launches[number].{1};\n", type, name);
  }
  return fmt::format(R"(struct Launch {{
{0}  alignas(8) unsigned end;
}};
struct Batch {{ Launch launches[{1}]; }};
{2}  int number = 0;
#pragma unroll
  for (int step = {3}; step > 0; step /= 2) {{
    if (number + step < {1} && batch.launches[number + step - 1].end <= blockIdx.x) number += step;
  }}
  const unsigned {4} = blockIdx.x - (number == 0 ? 0 : batch.launches[number - 1].end);
{5})",
                     fields, batch, head({{{}, "const Batch", "batch"}}, workgroups),
                     std::bit_floor(static_cast<unsigned>(batch - 1)), gpu::kGroupInLaunch, own);
}

// Of 64-bit integers, only unsigned ones can be added, which gives the same bits.
std::string atomic(const gpu::Atomic& atomic) {
  const bool adds = atomic.combine == ir::Op::kAdd;
  const std::string_view type = type_name(adds && atomic.type == int64 ? uint64 : atomic.type);
  return fmt::format("atomic{0}(({1}*){2}, ({1}){3});",
                     adds                             ? "Add"
                     : atomic.combine == ir::Op::kMin ? "Min"
                                                      : "Max",
                     type, atomic.pointer, atomic.value);
}

constexpr gpu::Dialect kDialect{
    .prelude = kPrelude,
    .type_name = type_name,
    .head = head,
    .batch_head = batch_head,
    .atomic = atomic,
    .device_memory = "",
    .shared_memory = "__shared__ ",
    .constant_memory = "__device__ const ",
    .shared_target = "",
    .thread_index = "threadIdx.x",
    .group_index = "blockIdx.x",
    .barrier = "__syncthreads()",
    .bitcast = "bit_cast<{}>({})",
    .exchange = "__shfl_xor_sync(0xffffffffu, {}, {})",
    .shuffle = "__shfl_sync(0xffffffffu, {}, (int){})",
    .hidden_zero = "frit_zeros[{} % 64]",
    .round_to_bfloat16 = "round_to_bfloat16({})",
    .dot_bytes = "dot_bytes({}, {}, {})",
};

}  // namespace

const gpu::Dialect& dialect() { return kDialect; }

}  // namespace frit::cuda
