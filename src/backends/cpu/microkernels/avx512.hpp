#pragma once

#include <immintrin.h>

#include "backends/cpu/microkernels/vectors.hpp"

#define FRIT_AVX512 gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma")

namespace frit::cpu {

/// A tile's sums take 24 of the 32 registers.
struct Avx512 {
  static constexpr std::size_t kBytes = 64;
  static constexpr int kVectors = 4;
  using Floats = VectorOf<float, kBytes>;
  using Doubles = VectorOf<double, kBytes>;
  using Halves = VectorOf<std::uint16_t, kBytes / 2>;

  template <typename Kernel, typename Result, typename... Arguments>
  [[FRIT_AVX512, gnu::flatten]] static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  [[FRIT_AVX512]] static void broadcast(Floats& all, float a) { all = _mm512_set1_ps(a); }
  [[FRIT_AVX512]] static void broadcast(Doubles& all, double a) { all = _mm512_set1_pd(a); }

  [[FRIT_AVX512]] static void multiply_add(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm512_fmadd_ps(a, b, sum);
  }
  [[FRIT_AVX512]] static void multiply_add(Floats& sum, float a, const Floats& b) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum);
  }
  [[FRIT_AVX512]] static void multiply_add(Doubles& sum, const Doubles& a, const Doubles& b) {
    sum = _mm512_fmadd_pd(a, b, sum);
  }
  [[FRIT_AVX512]] static void multiply_add(Doubles& sum, double a, const Doubles& b) {
    sum = _mm512_fmadd_pd(_mm512_set1_pd(a), b, sum);
  }

  // GCC warns of an uninitialised value in the forms without a mask.
  static constexpr __mmask16 kAllLanes = 0xffff;

  [[FRIT_AVX512]] static void widen(Floats& wide, const Halves& halves, Float16) {
    wide = _mm512_maskz_cvtph_ps(kAllLanes, reinterpret_cast<__m256i>(halves));
  }
  [[FRIT_AVX512]] static void widen(Floats& wide, const Halves& halves, Bfloat16) {
    const __m512i words = _mm512_maskz_cvtepu16_epi32(kAllLanes, reinterpret_cast<__m256i>(halves));
    wide = _mm512_castsi512_ps(_mm512_maskz_slli_epi32(kAllLanes, words, 16));
  }

  /// 16 bytes from each of the addresses that lie `pitch` apart. Masked broadcasts from memory
  /// leave the one shuffle port to the transposition.
  [[FRIT_AVX512]] static void load_pieces(Floats& all, const std::byte* first, std::int64_t pitch) {
    __m512 pieces = _mm512_setzero_ps();
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      pieces = _mm512_mask_broadcast_f32x4(
          pieces, 0xf << 4 * i, _mm_loadu_ps(reinterpret_cast<const float*>(first + i * pitch)));
    }
    all = pieces;
  }
};

}  // namespace frit::cpu
