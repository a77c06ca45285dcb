#include "backends/cpu/microkernels/baseline.hpp"

#include "backends/cpu/microkernels/table.hpp"

namespace frit::cpu {

const Microkernels& baseline_microkernels(DType dtype) { return microkernels_of<Baseline>(dtype); }

}  // namespace frit::cpu
