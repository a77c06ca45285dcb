#if defined(__x86_64__)

#include "backends/cpu/microkernels/avx512.hpp"

#include "backends/cpu/microkernels/table.hpp"

namespace frit::cpu {

const Microkernels& avx512_microkernels(DType dtype) { return microkernels_of<Avx512>(dtype); }

}  // namespace frit::cpu

#endif
