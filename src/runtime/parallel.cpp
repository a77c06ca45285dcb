#include "runtime/parallel.hpp"

#include <atomic>
#include <exception>
#include <limits>
#include <utility>
#include <vector>

#include "base/borrowed.hpp"
#include "base/shape.hpp"
#include "runtime/clock.hpp"
#include "runtime/fork.hpp"
#include "runtime/settings.hpp"
#include "runtime/thread_pool.hpp"

namespace frit::runtime {
namespace {

// In nanoseconds.
constexpr double kLeastTimePerThread = 3000;
constexpr double kTimePerShare = 250'000;
constexpr std::int64_t kTimeBetweenChecks = 100'000'000;
constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

struct ThreadState {
  bool is_in_part = false;
  void (*check)() = nullptr;
  /// When `check` is due, or 0 if no piece has run yet.
  std::int64_t due = 0;
};
constinit thread_local ThreadState state;

struct Parts {
  FunctionRef<void(int)> body;
  int count, threads;
  std::atomic_flag has_failed{};
  std::exception_ptr error{};

  static void run(void* context, int thread) {
    Parts& parts = *static_cast<Parts*>(context);
    const bool was_in_part = std::exchange(state.is_in_part, true);
    try {
      for (int part = thread; part < parts.count; part += parts.threads) parts.body(part);
    } catch (...) {
      if (!parts.has_failed.test_and_set()) parts.error = std::current_exception();
    }
    state.is_in_part = was_in_part;
  }
};

void run_parts(int count, FunctionRef<void(int)> body) {
  Parts parts{body, count, std::min(count, thread_count())};
  run_on_pool(parts.threads, Parts::run, &parts);
  if (parts.error) std::rethrow_exception(parts.error);
}

/// The pieces that one thread starts with.
struct alignas(64) PieceRange {
  std::int64_t next, end;

  /// Any thread may call it. It gives `end` or more if none is left.
  std::int64_t take() {
    const std::atomic_ref shared(next);
    return shared.load(std::memory_order_relaxed) < end
               ? shared.fetch_add(1, std::memory_order_relaxed)
               : end;
  }
};

/// When the pieces that are about to run must pause.
std::int64_t check_if_due() {
  if (state.check == nullptr || state.is_in_part) return kNever;
  if (state.due != 0 && now() < state.due) return state.due;
  if (state.due != 0) {
    void (*const check)() = state.check;
    const Interruptible not_within_the_check(nullptr);
    const AllowForks pause;
    check();
  }
  return state.due = now() + kTimeBetweenChecks;
}

}  // namespace

int thread_count() { return state.is_in_part ? 1 : settings().threads; }

int threads_for(double nanoseconds) {
  const double worth = nanoseconds / kLeastTimePerThread;
  return worth < 2 ? 1 : static_cast<int>(std::min<double>(worth, thread_count()));
}

void parallel_for(int parts, FunctionRef<void(int)> body) {
  parts == 1 ? body(0) : run_parts(parts, body);
}

void for_pieces(std::int64_t count, int threads, FunctionRef<void(std::int64_t)> body) {
  if (count <= 1) return count == 1 ? body(0) : void();
  threads = static_cast<int>(std::min<std::int64_t>(threads, count));
  if (threads == count) {
    check_if_due();
    return run_parts(threads, body);
  }
  const Borrowed<std::vector<PieceRange>> memory;
  std::vector<PieceRange>& ranges = *memory;
  ranges.clear();
  for (int i = 0; i < threads; ++i)
    ranges.push_back({share_begin(count, 1, i, threads), share_begin(count, 1, i + 1, threads)});
  const auto has_pieces = [](const PieceRange& range) { return range.next < range.end; };
  while (std::ranges::any_of(ranges, has_pieces)) {
    const std::int64_t pause = check_if_due();
    run_parts(threads, [&](int own) {
      for (int i = 0; i < threads; ++i) {
        PieceRange& range = ranges[(own + i) % threads];
        for (std::int64_t piece = range.take(); piece < range.end; piece = range.take()) {
          body(piece);
          if (pause != kNever && now() >= pause) return;
        }
      }
    });
  }
}

Interruptible::Interruptible(void (*check)()) : check_before_(std::exchange(state.check, check)) {
  state.due = 0;
}

Interruptible::~Interruptible() { state.check = check_before_; }

std::int64_t share_begin(std::int64_t count, std::int64_t grain, std::int64_t part,
                         std::int64_t parts) {
  const std::int64_t grains = divide_up(count, grain);
  return std::min((grains / parts * part + divide_up(grains % parts * part, parts)) * grain, count);
}

std::int64_t shares_for(double nanoseconds, int threads, bool uneven) {
  constexpr double kUnevenSharesPerThread = 32, kMostSharesPerThread = 1 << 20;
  const double least = uneven && threads > 1 ? kUnevenSharesPerThread : 1;
  return threads * static_cast<std::int64_t>(std::clamp(nanoseconds / threads / kTimePerShare,
                                                        least, kMostSharesPerThread));
}

}  // namespace frit::runtime
