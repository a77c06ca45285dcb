#pragma once

// Kernels of your own, written once in C++ for every device. See docs/kernels.md.

#include "frit/kernel/array.hpp"        // IWYU pragma: export
#include "frit/kernel/control.hpp"      // IWYU pragma: export
#include "frit/kernel/custom_op.hpp"    // IWYU pragma: export
#include "frit/kernel/elementwise.hpp"  // IWYU pragma: export
#include "frit/kernel/launch.hpp"       // IWYU pragma: export
#include "frit/kernel/planes.hpp"
#include "frit/kernel/threads.hpp"  // IWYU pragma: export
#include "frit/kernel/value.hpp"    // IWYU pragma: export
