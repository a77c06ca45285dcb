#pragma once

// A loop runs in chunks of steps. Between two, it can be interrupted and the process can fork.

#include <cstdint>

#include "base/function_ref.hpp"
#include "loops/loop.hpp"

namespace frit::loops {

/// Calls `run(first, count)` on successive steps until the loop's length is reached or that returns
/// false. The first chunk has `least` steps, and later ones grow until each takes some
/// milliseconds.
void run_in_chunks(const Loop& loop, runtime::Device& device, std::int64_t least,
                   FunctionRef<bool(std::int64_t first, std::int64_t count)> run);

}  // namespace frit::loops
