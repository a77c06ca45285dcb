#include "backends/cpu/executable.hpp"

#include <algorithm>
#include <atomic>

#include "backends/cpu/host.hpp"
#include "backends/cpu/strided_programs.hpp"
#include "base/borrowed.hpp"
#include "ir/schedule/cpu/schedule.hpp"
#include "runtime/clock.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using ir::Task;
using Size = ir::Scratch::Size;
using TaskMemory = Borrowed<runtime::Scratch, Task>;

constexpr double kScalarSlowdown = 8;
/// Once a launch moves so many times the last cache, its results would not stay there anyway.
constexpr double kStreamingCaches = 1.5;

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

Range share(std::int64_t count, std::int64_t grain, int part, int parts) {
  if (parts == 1) return {0, count};
  return {runtime::share_begin(count, grain, part, parts),
          runtime::share_begin(count, grain, part + 1, parts)};
}

/// The arguments that are strides from one lane to the next.
std::vector<std::size_t> lane_strides(const ir::Kernel& kernel) {
  const ir::Space& space = kernel.space;
  std::vector<std::size_t> arguments;
  for (const ir::Instruction& each : kernel.body.instructions) {
    if ((each.op == ir::Op::kInput || each.op == ir::Op::kOutput) && !kernel.runs_in_order() &&
        space.operands[each.immediate][space.lane_axis] == ir::Stride::kAny)
      arguments.push_back(space.stride_argument(each.immediate, space.lane_axis));
  }
  return arguments;
}

/// What the threads of one launch have in common.
struct Launch {
  std::span<const Bits> arguments;
  std::int64_t rows = 1;
  std::int64_t length = 1;
  std::int64_t blocks = 1;
  bool streaming = false;
  TieredProgram* program = nullptr;
  TieredProgram::Entry entry = nullptr;
  /// The block results, if the launch runs in steps.
  std::byte* shared = nullptr;
};

class CpuExecutable final : public runtime::Executable {
 public:
  CpuExecutable(const ir::Kernel& kernel, ir::CpuProgram scheduled)
      : space_(kernel.space),
        scratch_(std::move(scheduled.scratch)),
        steps_(scheduled.steps),
        block_length_(scheduled.block_length),
        has_loops_(kernel.has_loops()),
        scatters_(kernel.scatters()),
        programs_(std::move(scheduled.program), lane_strides(kernel)) {
    double bytes = 0;
    for (const ir::Instruction& each : kernel.body.instructions) {
      if (!is_access(each.op)) continue;
      const std::vector<ir::Stride>& strides = space_.operands[each.immediate];
      if (strides.back() == ir::Stride::kZero) continue;
      const auto size = static_cast<double>(size_of(each.type));
      bytes += size;
      writes_stripes_ |= each.op == ir::Op::kOutput && space_.reduced_rank > 0 && rows_are_lanes();
      // One row that all share stays in cache.
      if (each.op == ir::Op::kOutput || std::ranges::count(strides, ir::Stride::kZero) == 0)
        bytes_moved_ += size;
    }
    time_per_element_ = kTimePerCost * cost_of(kernel.body) + kTimePerByte * bytes;
    if (kernel.runs_in_order() && !rows_are_lanes()) time_per_element_ *= kScalarSlowdown;
  }

  void launch(std::span<const Bits> arguments) override {
    Launch launch{.arguments = arguments};
    for (std::size_t axis = 0; axis < space_.rank(); ++axis) {
      const auto extent = static_cast<std::int64_t>(arguments[ir::Space::extent_argument(axis)]);
      (axis < space_.kept_rank ? launch.rows : launch.length) *= extent;
    }
    if (launch.length > block_length_) launch.blocks = divide_up(launch.length, block_length_);
    const double elements = static_cast<double>(launch.rows) * static_cast<double>(launch.length);
    launch.streaming =
        elements * bytes_moved_ > kStreamingCaches * static_cast<double>(last_cache_bytes());
    const double time = elements * time_per_element_;
    launch.program = &programs_.choose(arguments);
    launch.entry = launch.program->choose_tier(kInterpreterSlowdown * time);
    if (launch.entry != nullptr) return run(launch, time);
    const std::int64_t start = runtime::now();
    run(launch, kInterpreterSlowdown * time);
    launch.program->add_interpreted_time(runtime::now() - start);
  }

 private:
  bool rows_are_lanes() const { return space_.lane_axis < space_.kept_rank; }

  void run(Launch& launch, double time) const {
    int threads = runtime::threads_for(time);
    // Too few rows to go round evenly: share out their blocks instead.
    const std::int64_t enough_rows = threads * (rows_are_lanes() ? ir::kRowTile : 8);
    const bool rows_divide = !rows_are_lanes() && launch.rows % threads == 0;
    if (threads > 1 && steps_ > 0 && launch.blocks >= threads && launch.rows < enough_rows &&
        !rows_divide) {
      return run_in_steps(launch, threads);
    }
    const std::int64_t grain = space_.interleaved_rows ? launch.rows
                               : rows_are_lanes()      ? kLaneGrain
                                                       : 1;
    // Cores that write narrow stripes side by side keep fetching each other's lines ahead. That
    // costs more than sharing saves, unless the work is long.
    constexpr std::int64_t kWideStripe = 1024;
    constexpr double kLongWork = 100'000;
    if (writes_stripes_ && time < kLongWork)
      threads = static_cast<int>(std::clamp<std::int64_t>(launch.rows / kWideStripe, 1, threads));
    // A scatter may be adding in place, so no thread may fail once another has begun.
    if (scatters_ && threads > 1)
      runtime::parallel_for(threads,
                            [&](int) { TaskMemory()->reserve(task_bytes(launch, false)); });
    runtime::share_out(launch.rows, grain, threads, has_loops_,
                       [&](std::int64_t begin, std::int64_t end) {
                         run_task(launch, {begin, end}, {0, launch.blocks}, ir::kAllSteps);
                       });
  }

  void run_in_steps(Launch& launch, int threads) const {
    std::size_t bytes = 0;
    for (const ir::Scratch& each : scratch_) {
      if (each.size == Size::kBlockResults) bytes += bytes_of(each, launch, true);
    }
    const Borrowed<runtime::Scratch, Launch> shared;
    launch.shared = shared->reserve(bytes);
    for (int step = 0; step < steps_; ++step) {
      const int parts = step % 2 == 0 ? threads : 1;  // Folding the blocks' results is little work.
      runtime::parallel_for(parts, [&](int part) {
        run_task(launch, {0, launch.rows}, share(launch.blocks, 1, part, parts),
                 static_cast<Bits>(step));
      });
    }
  }

  std::size_t bytes_of(const ir::Scratch& scratch, const Launch& launch, bool in_steps) const {
    std::int64_t count = ir::kRowTile;
    if (scratch.size == Size::kTileLanes) count *= ir::kReduceLanes;
    if (scratch.size == Size::kRow) count = launch.length;
    if (scratch.size == Size::kBlockResults) {
      count = launch.blocks * (in_steps ? launch.rows : rows_are_lanes() ? ir::kRowTile : 1);
    }
    return runtime::Scratch::aligned(static_cast<std::size_t>(count) * size_of(scratch.type));
  }

  static bool is_shared(const ir::Scratch& scratch, bool in_steps) {
    return in_steps && scratch.size == Size::kBlockResults;
  }

  std::size_t argument_bytes(const Launch& launch) const {
    const std::size_t words =
        launch.arguments.size() + static_cast<std::size_t>(Task::kScratch) + scratch_.size();
    return runtime::Scratch::aligned(words * sizeof(Bits));
  }

  std::size_t task_bytes(const Launch& launch, bool in_steps) const {
    std::size_t bytes = argument_bytes(launch);
    for (const ir::Scratch& each : scratch_)
      bytes += is_shared(each, in_steps) ? 0 : bytes_of(each, launch, in_steps);
    return bytes;
  }

  void run_task(const Launch& launch, Range rows, Range blocks, Bits step) const {
    if (rows.begin == rows.end) return;
    const bool in_steps = step != ir::kAllSteps;
    const TaskMemory memory;
    std::byte* own = memory->reserve(task_bytes(launch, in_steps));
    auto* const arguments = reinterpret_cast<Bits*>(own);
    own += argument_bytes(launch);
    Bits* task = std::ranges::copy(launch.arguments, arguments).out;
    const auto set = [&](Task word, auto value) {
      task[static_cast<std::size_t>(word)] = to_bits(value);
    };
    set(Task::kRowBegin, rows.begin);
    set(Task::kRowEnd, rows.end);
    set(Task::kBlockBegin, blocks.begin);
    set(Task::kBlockEnd, blocks.end);
    set(Task::kStep, step);
    set(Task::kStreaming, launch.streaming);
    task += static_cast<std::size_t>(Task::kScratch);
    std::byte* shared = launch.shared;
    for (const ir::Scratch& each : scratch_) {
      std::byte*& next = is_shared(each, in_steps) ? shared : own;
      *task++ = reinterpret_cast<std::uintptr_t>(next);
      next += bytes_of(each, launch, in_steps);
    }
    launch.program->run(launch.entry, arguments);
    // Streaming stores are not ordered with the ordinary ones that announce the result.
    if (launch.streaming) std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  ir::Space space_;
  std::vector<ir::Scratch> scratch_;
  int steps_;
  std::int64_t block_length_;
  bool has_loops_;
  bool scatters_;
  StridedPrograms programs_;
  bool writes_stripes_ = false;
  double bytes_moved_ = 0;  // Per element, as is the time.
  double time_per_element_ = 0;
};

}  // namespace

std::shared_ptr<runtime::Executable> make_executable(const ir::Kernel& kernel) {
  return std::make_shared<CpuExecutable>(kernel, ir::schedule_for_cpu(kernel));
}

}  // namespace frit::cpu
