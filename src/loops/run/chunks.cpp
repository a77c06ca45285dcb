#include "loops/run/chunks.hpp"

#include <algorithm>
#include <limits>

#include "internal/hooks.hpp"
#include "runtime/clock.hpp"
#include "runtime/fork.hpp"

namespace frit::loops {
namespace {

/// In nanoseconds.
constexpr double kTimePerChunk = 10e6;
constexpr double kMostGrowth = 4;

void pause_for_others() {
  const runtime::AllowForks pause;
  if (const auto check = internal::evaluation_hooks().between_steps) check();
}

}  // namespace

void run_in_chunks(const Loop& loop, runtime::Device& device, std::int64_t least,
                   FunctionRef<bool(std::int64_t, std::int64_t)> run) {
  const std::int64_t end = loop.condition ? std::numeric_limits<std::int64_t>::max() : loop.length;
  for (std::int64_t first = 0, count = least;;) {
    pause_for_others();
    count = std::min(count, end - first);
    const std::int64_t start = runtime::now();
    if (!run(first, count)) return;
    first += count;
    if (first == end) return;
    device.synchronize();  // Work that has been queued cannot be stopped.
    const auto time = static_cast<double>(runtime::now() - start + 1);
    const double growth = std::min(kTimePerChunk / time, kMostGrowth);
    count = std::max(least, static_cast<std::int64_t>(static_cast<double>(count) * growth));
  }
}

}  // namespace frit::loops
