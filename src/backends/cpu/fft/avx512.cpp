#if defined(__x86_64__)

#include "backends/cpu/microkernels/avx512.hpp"

#include "backends/cpu/fft/columns.hpp"

namespace frit::cpu {

const FftKernels& avx512_fft_kernels(DType dtype) { return fft_kernels_of<Avx512>(dtype); }

}  // namespace frit::cpu

#endif
