#include "runtime/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>

#include "base/shape.hpp"
#include "platform/process.hpp"
#include "runtime/clock.hpp"
#include "runtime/congestion.hpp"
#include "runtime/float_mode.hpp"

namespace frit::runtime {
namespace {

/// A thread is only worth waking for this many nanoseconds of work.
constexpr double kLeastTimePerThread = 3000;

thread_local Congestion congestion;

// A child would wait for ever on libgomp's threads, which a fork does not copy, whichever library
// started them. The soft pause lets go of them; the hard one hangs under LLVM's runtime.
[[maybe_unused]] const bool kForkHandler =
    platform::on_fork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

int thread_count() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

int threads_for(double nanoseconds) {
  const double worth = nanoseconds / kLeastTimePerThread;
  if (worth < 2 || (congestion.is_wary() && congestion.advises_one_thread(now(), nanoseconds)))
    return 1;
  return static_cast<int>(std::min<double>(worth, thread_count()));
}

SingleThreaded::SingleThreaded() : threads_before_(omp_get_max_threads()) {
  omp_set_num_threads(1);
}

SingleThreaded::~SingleThreaded() { omp_set_num_threads(threads_before_); }

void parallel_for(int parts, void (*run)(const void* context, int part), const void* context) {
  std::atomic_flag failed;
  std::exception_ptr error;
  const std::int64_t start = now();
  std::int64_t own_time = 0;
  // A team of another size than the last would make libgomp stop and start threads.
#pragma omp parallel
  {
    const StandardFloatMode mode;
    const int thread = omp_get_thread_num();
    const std::int64_t own_start = thread == 0 ? now() : 0;
    for (int part = thread; part < parts; part += omp_get_num_threads()) {
      try {
        run(context, part);
      } catch (...) {
        if (!failed.test_and_set()) error = std::current_exception();
      }
    }
    if (thread == 0) own_time = now() - own_start;
  }
  const std::int64_t end = now();
  congestion.record(end, end - start - parts * own_time);
  if (error) std::rethrow_exception(error);
}

std::int64_t share_begin(std::int64_t count, std::int64_t grain, int part, int parts) {
  const std::int64_t grains = divide_up(count, grain);
  const std::int64_t before = grains / parts * part + std::min<std::int64_t>(grains % parts, part);
  return std::min(before * grain, count);
}

}  // namespace frit::runtime
