#include "backends/cpu/quantized/kernels.hpp"

#include "backends/cpu/host.hpp"
#include "platform/machine.hpp"

namespace frit::cpu {

const QuantizedKernels& quantized_kernels_for(const BlockFormat& format) {
  const std::size_t number = number_of(format);
  const runtime::VectorUnit unit = vector_unit();
  const bool has_dot = platform::has_byte_dot_product(unit);
#if defined(__x86_64__)
  using enum runtime::VectorUnit;
  if (has_dot)
    return (unit == kAvx512 ? avx512_vnni_quantized_kernels : avx_vnni_quantized_kernels)(number);
  if (unit != kBaseline) return avx2_quantized_kernels(number);
#elif defined(__aarch64__)
  if (has_dot) return neon_dot_quantized_kernels(number);
#endif
  return baseline_quantized_kernels(number);
}

Decoder decoder_for(const BlockFormat& format) {
#if defined(__x86_64__)
  if (vector_unit() != runtime::VectorUnit::kBaseline) return avx2_decoder(number_of(format));
#endif
  return baseline_decoder(number_of(format));
}

}  // namespace frit::cpu
