#pragma once

// NEON on aarch64, and SSE2 on x86-64.

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "backends/cpu/microkernels/emulated_fma.hpp"
#include "backends/cpu/microkernels/vectors.hpp"

namespace frit::cpu {

struct Baseline {
  static constexpr std::size_t kBytes = 16;
  using Floats = VectorOf<float, kBytes>;
  using Doubles = VectorOf<double, kBytes>;
  using Halves = VectorOf<std::uint16_t, kBytes / 2>;

#if defined(__aarch64__)
  static constexpr int kVectors = 4;

  static void multiply_add(Floats& sum, const Floats& a, const Floats& b) {
    sum = vfmaq_f32(sum, a, b);
  }
  static void multiply_add(Doubles& sum, const Doubles& a, const Doubles& b) {
    sum = vfmaq_f64(sum, a, b);
  }
  static void widen(Floats& wide, const Halves& halves, Float16) {
    wide = vcvt_f32_f16(vreinterpret_f16_u16(halves));
  }
#else
  static constexpr int kVectors = 2;

  static void multiply_add(Floats& sum, const Floats& a, const Floats& b) {
    sum = emulated_fma(a, b, sum);
  }
  static void multiply_add(Doubles& sum, const Doubles& a, const Doubles& b) {
    sum = emulated_fma(a, b, sum);
  }
  static void widen(Floats& wide, const Halves& halves, Float16) {
    for (int lane = 0; lane < 4; ++lane) wide[lane] = widen_float16(halves[lane]);
  }
#endif

  template <typename Kernel, typename Result, typename... Arguments>
  static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  static void broadcast(Floats& all, float a) { all = Floats{a, a, a, a}; }
  static void broadcast(Doubles& all, double a) { all = Doubles{a, a}; }

  static void multiply_add(Floats& sum, float a, const Floats& b) {
    multiply_add(sum, Floats{a, a, a, a}, b);
  }
  static void multiply_add(Doubles& sum, double a, const Doubles& b) {
    multiply_add(sum, Doubles{a, a}, b);
  }

  static void widen(Floats& wide, const Halves& halves, Bfloat16) {
    using Words = VectorOf<std::uint32_t, kBytes>;
    wide = reinterpret_cast<Floats>(__builtin_convertvector(halves, Words) << 16);
  }

  static void load_pieces(Floats& all, const std::byte* first, std::int64_t /*pitch*/) {
    std::memcpy(&all, first, kBytes);
  }
};

}  // namespace frit::cpu
