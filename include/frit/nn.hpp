#pragma once

// Neural networks, with PyTorch's names and meanings. See docs/training.md.

#include "frit/nn/activations.hpp"      // IWYU pragma: export
#include "frit/nn/attention.hpp"        // IWYU pragma: export
#include "frit/nn/batches.hpp"          // IWYU pragma: export
#include "frit/nn/checkpoint.hpp"       // IWYU pragma: export
#include "frit/nn/clipping.hpp"         // IWYU pragma: export
#include "frit/nn/containers.hpp"       // IWYU pragma: export
#include "frit/nn/functional_call.hpp"  // IWYU pragma: export
#include "frit/nn/init.hpp"             // IWYU pragma: export
#include "frit/nn/layers.hpp"           // IWYU pragma: export
#include "frit/nn/lora.hpp"             // IWYU pragma: export
#include "frit/nn/loss_modules.hpp"     // IWYU pragma: export
#include "frit/nn/losses.hpp"           // IWYU pragma: export
#include "frit/nn/module.hpp"           // IWYU pragma: export
#include "frit/nn/norms.hpp"            // IWYU pragma: export
#include "frit/nn/parameter.hpp"        // IWYU pragma: export
#include "frit/nn/patches.hpp"          // IWYU pragma: export
#include "frit/nn/pooling.hpp"          // IWYU pragma: export
#include "frit/nn/quantize_model.hpp"   // IWYU pragma: export
#include "frit/nn/quantized.hpp"        // IWYU pragma: export
#include "frit/nn/recurrent.hpp"        // IWYU pragma: export
#include "frit/nn/resampling.hpp"       // IWYU pragma: export
#include "frit/nn/spatial.hpp"          // IWYU pragma: export
#include "frit/nn/transformer.hpp"      // IWYU pragma: export
