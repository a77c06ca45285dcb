#pragma once

// All of frit.

#include "frit/autodiff.hpp"        // IWYU pragma: export
#include "frit/convolution.hpp"     // IWYU pragma: export
#include "frit/creation.hpp"        // IWYU pragma: export
#include "frit/device.hpp"          // IWYU pragma: export
#include "frit/distributed.hpp"     // IWYU pragma: export
#include "frit/dlpack.hpp"          // IWYU pragma: export
#include "frit/dtype.hpp"           // IWYU pragma: export
#include "frit/dtype_info.hpp"      // IWYU pragma: export
#include "frit/elementwise.hpp"     // IWYU pragma: export
#include "frit/error.hpp"           // IWYU pragma: export
#include "frit/evaluation.hpp"      // IWYU pragma: export
#include "frit/fft.hpp"             // IWYU pragma: export
#include "frit/functions.hpp"       // IWYU pragma: export
#include "frit/index.hpp"           // IWYU pragma: export
#include "frit/indexing.hpp"        // IWYU pragma: export
#include "frit/io.hpp"              // IWYU pragma: export
#include "frit/jacobians.hpp"       // IWYU pragma: export
#include "frit/joining.hpp"         // IWYU pragma: export
#include "frit/kernel.hpp"          // IWYU pragma: export
#include "frit/linalg.hpp"          // IWYU pragma: export
#include "frit/loops.hpp"           // IWYU pragma: export
#include "frit/matrices.hpp"        // IWYU pragma: export
#include "frit/memory.hpp"          // IWYU pragma: export
#include "frit/nan_reductions.hpp"  // IWYU pragma: export
#include "frit/nn.hpp"              // IWYU pragma: export
#include "frit/numerics.hpp"        // IWYU pragma: export
#include "frit/optim.hpp"           // IWYU pragma: export
#include "frit/profile.hpp"         // IWYU pragma: export
#include "frit/quantiles.hpp"       // IWYU pragma: export
#include "frit/quantized.hpp"       // IWYU pragma: export
#include "frit/random.hpp"          // IWYU pragma: export
#include "frit/rearranging.hpp"     // IWYU pragma: export
#include "frit/reduction.hpp"       // IWYU pragma: export
#include "frit/running.hpp"         // IWYU pragma: export
#include "frit/sampling.hpp"        // IWYU pragma: export
#include "frit/scalar.hpp"          // IWYU pragma: export
#include "frit/shape.hpp"           // IWYU pragma: export
#include "frit/sorting.hpp"         // IWYU pragma: export
#include "frit/special.hpp"         // IWYU pragma: export
#include "frit/stacking.hpp"        // IWYU pragma: export
#include "frit/statistics.hpp"      // IWYU pragma: export
#include "frit/tensor.hpp"          // IWYU pragma: export
#include "frit/tensor_dict.hpp"     // IWYU pragma: export
#include "frit/views.hpp"           // IWYU pragma: export
