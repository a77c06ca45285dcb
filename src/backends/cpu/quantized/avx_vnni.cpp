#if defined(__x86_64__)

#include "backends/cpu/quantized/avx2_bytes.hpp"

#define FRIT_AVX_VNNI gnu::target("avx2,fma,f16c,avxvnni")

namespace frit::cpu {
namespace {

struct AvxVnni : Avx2Bytes {
  static constexpr Dot kDot = Dot::kUnsignedQuads;

  template <typename Kernel, typename Result, typename... Arguments>
  [[FRIT_AVX_VNNI, gnu::flatten]] static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  [[FRIT_AVX_VNNI]] static void add_quads(Words& sums, const Words& weights, const RoundedRun& x,
                                          int quad) {
    sums = reinterpret_cast<Words>(_mm256_dpbusd_avx_epi32(
        raw(sums), raw(weights), _mm256_set1_epi32(static_cast<int>(x.quads[quad]))));
  }
};

}  // namespace

const QuantizedKernels& avx_vnni_quantized_kernels(std::size_t format) {
  return quantized_kernels_of<AvxVnni>(format);
}

}  // namespace frit::cpu

#endif
