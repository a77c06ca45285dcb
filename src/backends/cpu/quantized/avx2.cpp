#if defined(__x86_64__)

#include "backends/cpu/quantized/avx2_bytes.hpp"
#include "backends/cpu/quantized/decoding.hpp"

namespace frit::cpu {

const QuantizedKernels& avx2_quantized_kernels(std::size_t format) {
  return quantized_kernels_of<Avx2Bytes>(format);
}

Decoder avx2_decoder(std::size_t format) { return decoder_of<Avx2Bytes>(format); }

}  // namespace frit::cpu

#endif
