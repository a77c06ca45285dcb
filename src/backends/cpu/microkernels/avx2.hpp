#pragma once

#include <immintrin.h>

#include "backends/cpu/microkernels/vectors.hpp"

#define FRIT_AVX2 gnu::target("avx2,fma,f16c")

namespace frit::cpu {

/// A tile's sums take 12 of the 16 registers.
struct Avx2 {
  static constexpr std::size_t kBytes = 32;
  static constexpr int kVectors = 2;
  using Floats = VectorOf<float, kBytes>;
  using Doubles = VectorOf<double, kBytes>;
  using Halves = VectorOf<std::uint16_t, kBytes / 2>;

  template <typename Kernel, typename Result, typename... Arguments>
  [[FRIT_AVX2, gnu::flatten]] static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  [[FRIT_AVX2]] static void broadcast(Floats& all, float a) { all = _mm256_set1_ps(a); }
  [[FRIT_AVX2]] static void broadcast(Doubles& all, double a) { all = _mm256_set1_pd(a); }

  [[FRIT_AVX2]] static void multiply_add(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm256_fmadd_ps(a, b, sum);
  }
  [[FRIT_AVX2]] static void multiply_add(Floats& sum, float a, const Floats& b) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum);
  }
  [[FRIT_AVX2]] static void multiply_add(Doubles& sum, const Doubles& a, const Doubles& b) {
    sum = _mm256_fmadd_pd(a, b, sum);
  }
  [[FRIT_AVX2]] static void multiply_add(Doubles& sum, double a, const Doubles& b) {
    sum = _mm256_fmadd_pd(_mm256_set1_pd(a), b, sum);
  }

  [[FRIT_AVX2]] static void widen(Floats& wide, const Halves& halves, Float16) {
    wide = _mm256_cvtph_ps(reinterpret_cast<__m128i>(halves));
  }
  [[FRIT_AVX2]] static void widen(Floats& wide, const Halves& halves, Bfloat16) {
    wide = _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(halves)), 16));
  }

  /// 16 bytes from each of the addresses that lie `pitch` apart.
  [[FRIT_AVX2]] static void load_pieces(Floats& all, const std::byte* first, std::int64_t pitch) {
    all = _mm256_loadu2_m128(reinterpret_cast<const float*>(first + pitch),
                             reinterpret_cast<const float*>(first));
  }
};

}  // namespace frit::cpu
