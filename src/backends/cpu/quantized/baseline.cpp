#include "backends/cpu/quantized/baseline_bytes.hpp"
#include "backends/cpu/quantized/decoding.hpp"

namespace frit::cpu {

const QuantizedKernels& baseline_quantized_kernels(std::size_t format) {
  return quantized_kernels_of<BaselineBytes>(format);
}

Decoder baseline_decoder(std::size_t format) { return decoder_of<BaselineBytes>(format); }

}  // namespace frit::cpu
