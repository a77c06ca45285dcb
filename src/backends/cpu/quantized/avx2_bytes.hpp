#pragma once

// AVX2's instructions on bytes, which AVX-VNNI builds on.

#include "backends/cpu/microkernels/avx2.hpp"
#include "backends/cpu/quantized/blocks.hpp"

namespace frit::cpu {

struct Avx2Bytes : Avx2 {
  /// A tile's integer sums take 8 of the 16 registers.
  static constexpr int kIntegerVectors = 2;
  static constexpr Dot kDot = Dot::kPairs;
  using Words = VectorOf<std::uint32_t, kBytes>;
  using Pairs = VectorOf<std::uint16_t, kBytes>;

  [[FRIT_AVX2]] static void add_pairs(Words& sums, const Words& weights, std::uint32_t x) {
    add_products(sums, raw(weights), _mm256_set1_epi32(static_cast<int>(x)));
  }
  /// The weights' signs move to x, which is never -128.
  [[FRIT_AVX2]] static void add_signed_pairs(Words& sums, const Words& weights, std::uint32_t x) {
    add_products(sums, _mm256_abs_epi8(raw(weights)),
                 _mm256_sign_epi8(_mm256_set1_epi32(static_cast<int>(x)), raw(weights)));
  }
  [[FRIT_AVX2]] static void join_pairs(Words& sums) {
    sums = reinterpret_cast<Words>(_mm256_madd_epi16(raw(sums), _mm256_set1_epi16(1)));
  }

  /// The vector is computed here and as written. The compiler would regroup a chain of integer
  /// additions, and run out of registers.
  [[FRIT_AVX2]] static void keep(auto& vector) { asm volatile("" : "+x"(vector)); }

  /// The compiler would take several shifts and additions.
  [[FRIT_AVX2]] static void multiply(Words& words, std::uint32_t factor) {
    Words hidden = Words{} + factor;
    asm("" : "+x"(hidden));
    words *= hidden;
  }

  /// Replaces each byte, which is below 16, by its entry.
  [[FRIT_AVX2]] static void look_up(Words& bytes, const CodeTable& table) {
    const __m256i entries =
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&table)));
    bytes = reinterpret_cast<Words>(_mm256_shuffle_epi8(entries, raw(bytes)));
  }

  [[FRIT_AVX2]] static void widen_bytes(Words& words, const std::byte* bytes) {
    words = reinterpret_cast<Words>(
        _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes))));
  }

  /// Widens the float16 in the low half of each lane.
  [[FRIT_AVX2]] static void widen_low_halves(Floats& lanes) {
    const __m256i packed =
        _mm256_shuffle_epi8(_mm256_castps_si256(lanes), _mm256_set1_epi64x(0x0d0c090805040100));
    lanes = _mm256_cvtph_ps(
        _mm_blend_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1), 0xc));
  }

 protected:
  [[FRIT_AVX2]] static __m256i raw(const Words& words) { return reinterpret_cast<__m256i>(words); }

 private:
  [[FRIT_AVX2]] static void add_products(Words& sums, __m256i weights, __m256i x) {
    sums = reinterpret_cast<Words>(reinterpret_cast<Pairs>(sums) +
                                   reinterpret_cast<Pairs>(_mm256_maddubs_epi16(weights, x)));
  }
};

}  // namespace frit::cpu
