#if defined(__x86_64__)

#include "backends/cpu/microkernels/avx2.hpp"

#include "backends/cpu/fft/columns.hpp"

namespace frit::cpu {

const FftKernels& avx2_fft_kernels(DType dtype) { return fft_kernels_of<Avx2>(dtype); }

}  // namespace frit::cpu

#endif
