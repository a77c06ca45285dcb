#if defined(__x86_64__)

#include "backends/cpu/microkernels/avx2.hpp"

#include "backends/cpu/microkernels/table.hpp"

namespace frit::cpu {

const Microkernels& avx2_microkernels(DType dtype) { return microkernels_of<Avx2>(dtype); }

}  // namespace frit::cpu

#endif
