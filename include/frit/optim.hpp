#pragma once

// Optimisers, with PyTorch's arguments and defaults. See docs/optimizers.md.

#include "frit/optim/averaged_model.hpp"  // IWYU pragma: export
#include "frit/optim/grad_scaler.hpp"     // IWYU pragma: export
#include "frit/optim/lbfgs.hpp"           // IWYU pragma: export
#include "frit/optim/optimizer.hpp"       // IWYU pragma: export
#include "frit/optim/rules.hpp"           // IWYU pragma: export
#include "frit/optim/schedules.hpp"       // IWYU pragma: export
