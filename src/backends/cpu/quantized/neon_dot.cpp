#if defined(__aarch64__)

#include "backends/cpu/quantized/baseline_bytes.hpp"

#if defined(__clang__)
#define FRIT_NEON_DOT gnu::target("dotprod")
#else
#define FRIT_NEON_DOT gnu::target("arch=armv8.2-a+dotprod")
#endif

namespace frit::cpu {
namespace {

struct NeonDot : BaselineBytes {
  static constexpr Dot kDot = Dot::kSignedQuads;

  template <typename Kernel, typename Result, typename... Arguments>
  [[FRIT_NEON_DOT, gnu::flatten]] static Result run(Arguments... arguments) {
    return Kernel::run(arguments...);
  }

  /// The instruction picks its quad from a register, so one load of x serves four.
  [[FRIT_NEON_DOT]] static void add_quads(Words& sums, const Words& weights, const RoundedRun& x,
                                          int quad) {
    const int8x16_t a = vreinterpretq_s8_u32(weights);
    const int8x16_t b = vreinterpretq_s8_u32(vld1q_u32(&x.quads[quad & 4]));
    const int32x4_t before = vreinterpretq_s32_u32(sums);
    sums = vreinterpretq_u32_s32(quad % 4 == 0   ? vdotq_laneq_s32(before, a, b, 0)
                                 : quad % 4 == 1 ? vdotq_laneq_s32(before, a, b, 1)
                                 : quad % 4 == 2 ? vdotq_laneq_s32(before, a, b, 2)
                                                 : vdotq_laneq_s32(before, a, b, 3));
  }
};

}  // namespace

const QuantizedKernels& neon_dot_quantized_kernels(std::size_t format) {
  return quantized_kernels_of<NeonDot>(format);
}

}  // namespace frit::cpu

#endif
