#if defined(__x86_64__)

#include "backends/cpu/microkernels/avx512.hpp"
#include "backends/cpu/quantized/blocks.hpp"

#define FRIT_AVX512_VNNI gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,avx512vnni")

namespace frit::cpu {
namespace {

struct Avx512Vnni : Avx512 {
  /// A tile's sums take 16 of the 32 registers.
  static constexpr int kIntegerVectors = 2;
  static constexpr Dot kDot = Dot::kUnsignedQuads;
  using Words = VectorOf<std::uint32_t, kBytes>;

  template <typename Kernel, typename Result, typename... Arguments>
  [[FRIT_AVX512_VNNI, gnu::flatten]] static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  [[FRIT_AVX512_VNNI]] static void add_quads(Words& sums, const Words& weights, const RoundedRun& x,
                                             int quad) {
    sums = reinterpret_cast<Words>(
        _mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sums), reinterpret_cast<__m512i>(weights),
                            _mm512_set1_epi32(static_cast<int>(x.quads[quad]))));
  }

  [[FRIT_AVX512]] static void keep(auto& vector) { asm volatile("" : "+v"(vector)); }

  [[FRIT_AVX512]] static void multiply(Words& words, std::uint32_t factor) {
    Words hidden = Words{} + factor;
    asm("" : "+v"(hidden));
    words *= hidden;
  }

  [[FRIT_AVX512]] static void look_up(Words& bytes, const CodeTable& table) {
    const __m512i entries = _mm512_maskz_broadcast_i32x4(
        kAllLanes, _mm_loadu_si128(reinterpret_cast<const __m128i*>(&table)));
    bytes = reinterpret_cast<Words>(_mm512_shuffle_epi8(entries, reinterpret_cast<__m512i>(bytes)));
  }

  [[FRIT_AVX512]] static void widen_low_halves(Floats& lanes) {
    lanes = _mm512_maskz_cvtph_ps(
        kAllLanes, _mm512_maskz_cvtepi32_epi16(kAllLanes, _mm512_castps_si512(lanes)));
  }
};

}  // namespace

const QuantizedKernels& avx512_vnni_quantized_kernels(std::size_t format) {
  return quantized_kernels_of<Avx512Vnni>(format);
}

}  // namespace frit::cpu

#endif
