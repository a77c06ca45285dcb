#include "backends/cpu/microkernels/baseline.hpp"

#include "backends/cpu/fft/columns.hpp"

namespace frit::cpu {

const FftKernels& baseline_fft_kernels(DType dtype) { return fft_kernels_of<Baseline>(dtype); }

}  // namespace frit::cpu
