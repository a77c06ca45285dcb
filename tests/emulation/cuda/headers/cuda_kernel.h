#pragma once

// CUDA's own spellings, for a kernel that is compiled as host C++.

#define __global__
#define __device__
#define __constant__ const
#define __launch_bounds__(...)
#define __shared__ FRIT_WORKGROUP_MEMORY
#define threadIdx (frit::emulation::Index{frit::emulation::context.thread})
#define blockIdx (frit::emulation::Index{frit::emulation::context.group})
#define __syncthreads() frit::emulation::context.barrier(__LINE__)
#define __shfl_xor_sync(lanes, value, mask) \
  frit::emulation::shuffle<lanes>(+(value), mask, __LINE__)
#define __shfl_sync(lanes, value, source) \
  __shfl_xor_sync(lanes, value, (threadIdx.x ^ (source)) % 32)

#define atomicAdd frit::emulation::add_to
#define atomicMin frit::emulation::lower_to
#define atomicMax frit::emulation::raise_to

// Arithmetic in float32 and the half conversions give one NaN for all, without its sign.
inline float computed(float value) {
  return value == value ? value : __builtin_bit_cast(float, 0x7fffffff);
}
inline float widen_half(unsigned short bits) {
  return computed(__builtin_bit_cast(_Float16, bits));
}
inline unsigned short narrow_to_half(float value) {
  return value == value ? __builtin_bit_cast(unsigned short, (_Float16)value) : 0x7fff;
}
inline unsigned nearest_bfloat16(float value) {
  const auto bits = __builtin_bit_cast(unsigned, value);
  return (value == value ? bits + 0x7fff + (bits >> 16 & 1) : 0x7fff0000) & 0xffff0000;
}

namespace frit::emulation {

struct Index {
  unsigned x;
};

template <unsigned kLanes, typename Value>
Value shuffle(Value value, unsigned mask, int line) {
  static_assert(kLanes == 0xffffffff, "only whole warps are emulated");
  return exchange(value, mask, line);
}

template <typename Type>
constexpr signed char kCode = sizeof(Type) <= 8 ? sizeof(Type) : 0;
template <typename Type>
constexpr signed char kCode<Type*> = -8;

/// Each parameter's size, negated for a pointer, and then 0.
template <typename... Parameters>
const signed char* describe(void (*)(Parameters...)) {
  static const signed char codes[] = {kCode<Parameters>..., 0};
  return codes;
}

template <typename Type>
FRIT_INLINE Type take(const unsigned long long*& word) {
  return *(const Type*)word++;
}

/// A constructor, because only braces evaluate arguments in order.
template <typename... Parameters>
struct Call {
  FRIT_INLINE Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
};

template <typename... Parameters>
void call(void (*kernel)(Parameters...), const void* arguments) {
  auto* word = (const unsigned long long*)arguments;
  Call<Parameters...>{kernel, take<Parameters>(word)...};
}

}  // namespace frit::emulation
