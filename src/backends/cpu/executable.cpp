#include "backends/cpu/executable.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "backends/cpu/tiered_program.hpp"
#include "base/borrowed.hpp"
#include "ir/schedule/cpu/schedule.hpp"
#include "platform/machine.hpp"
#include "runtime/clock.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using ir::Task;
using Size = ir::Scratch::Size;
using TaskMemory = Borrowed<runtime::Scratch, Task>;

constexpr double kScalarSlowdown = 8;
/// A launch that moves this many times the last-level cache uses streaming stores.
constexpr double kStreamingCaches = 1.25;

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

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

/// A program, and copies specialised on small strides, which compile to shuffles and not gathers.
class StridedPrograms {
 public:
  /// `strides` are the numbers of the arguments that may become constants.
  StridedPrograms(ir::Program program, std::vector<std::size_t> strides)
      : general_(std::move(program)), strides_(std::move(strides)) {}

  TieredProgram& choose(std::span<const Bits> arguments) {
    return strides_.empty() ? general_ : find(arguments);
  }

 private:
  TieredProgram& find(std::span<const Bits> arguments) {
    constexpr std::size_t kMostCopies = 16;
    std::string key;
    for (const std::size_t number : strides_) {
      const auto stride = from_bits<std::int64_t>(arguments[number]);
      key += static_cast<char>(stride >= -1 && stride < kShortRow ? stride : 0);
    }
    if (key.find_first_not_of('\0') == std::string::npos) return general_;
    const std::lock_guard lock(mutex_);
    if (const auto found = copies_.find(key); found != copies_.end()) return found->second;
    if (copies_.size() == kMostCopies) return general_;
    ir::Program copy = general_.program();
    for (ir::Instruction& each : copy.instructions) {
      const auto found = std::ranges::find(strides_, each.immediate);
      if (each.op != ir::Op::kArgument || found == strides_.end() ||
          key[found - strides_.begin()] == 0)
        continue;
      each.op = ir::Op::kConstant;
      each.immediate = arguments[*found];
    }
    return copies_.try_emplace(key, std::move(copy)).first->second;
  }

  TieredProgram general_;
  std::vector<std::size_t> strides_;
  std::mutex mutex_;
  /// Keyed by one character per stride: its value, or 0 if it stays an argument.
  std::map<std::string, TieredProgram> copies_;
};

/// What the threads of one launch have in common.
struct Job {
  std::span<const Bits> arguments;
  std::int64_t rows = 1;
  std::int64_t length = 1;
  std::int64_t blocks = 1;
  bool streaming = false;
  TieredProgram* program = nullptr;
  TieredProgram::Entry entry = nullptr;
  interpreter::SpareFrame* spare = nullptr;
  /// The block results, if the launch runs in steps.
  std::byte* shared = nullptr;
};

class CpuExecutable final : public runtime::Executable {
 public:
  CpuExecutable(const ir::Kernel& kernel, ir::CpuProgram scheduled)
      : space_(kernel.space),
        scratch_(std::move(scheduled.scratch)),
        steps_(scheduled.steps),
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
      if (each.op == ir::Op::kOutput && rows_are_lanes()) output_ = each;
      writes_stripes_ |= each.op == ir::Op::kOutput && space_.reduced_rank > 0 && rows_are_lanes();
      // A row that is broadcast stays in cache.
      if (each.op == ir::Op::kOutput || std::ranges::count(strides, ir::Stride::kZero) == 0)
        bytes_moved_ += size;
    }
    time_per_element_ = kTimePerCost * cost_of(kernel.body) + kTimePerByte * bytes;
    if (kernel.runs_in_order() && !rows_are_lanes()) time_per_element_ *= kScalarSlowdown;
  }

  void launch(std::span<const Bits> arguments) override {
    Job job{.arguments = arguments};
    for (std::size_t axis = 0; axis < space_.rank(); ++axis)
      (axis < space_.kept_rank ? job.rows : job.length) *= ir::Space::extent(arguments, axis);
    if (job.length > ir::kReduceBlock) job.blocks = divide_up(job.length, ir::kReduceBlock);
    const double elements = static_cast<double>(job.rows) * static_cast<double>(job.length);
    job.streaming = elements * bytes_moved_ >
                    kStreamingCaches * static_cast<double>(platform::last_cache_bytes());
    const double time = std::max(elements * time_per_element_, time_for_lines(job));
    job.program = &programs_.choose(arguments);
    job.entry = job.program->choose_tier(kInterpreterSlowdown * time);
    if (job.entry != nullptr) return run(job, time);
    interpreter::SpareFrame spare = job.program->make_spare_frame();
    job.spare = &spare;
    const std::int64_t start = runtime::now();
    run(job, kInterpreterSlowdown * time);
    job.program->add_interpreted_time(runtime::now() - start);
  }

 private:
  bool rows_are_lanes() const { return space_.lane_axis < space_.kept_rank; }

  /// Whether neighbours along that axis are written to different cache lines.
  bool writes_apart(const Job& job, std::size_t axis) const {
    return output_ &&
           element_bytes(output_->type) * space_.stride(job.arguments, output_->immediate, axis) >=
               kCacheLine;
  }

  /// A narrow strip, such as the edge of a padded image, reads and writes a cache line for each
  /// row. If threads share it as they did the middle, each finds those lines in its own cache.
  double time_for_lines(const Job& job) const {
    const std::size_t last = space_.rank() - 1;
    std::int64_t lines = job.rows * job.length;
    if (!writes_apart(job, last)) {
      if (last == 0 || !writes_apart(job, last - 1)) return 0;
      lines /= ir::Space::extent(job.arguments, last);
    }
    return 2 * kTimePerByte * static_cast<double>(lines * kCacheLine);
  }

  void run(Job& job, double time) const {
    int threads = runtime::threads_for(time);
    // Too few rows to balance the threads: split each row's blocks among them instead.
    const std::int64_t enough_rows = threads * (rows_are_lanes() ? ir::kRowTile : 8);
    const bool rows_divide = !rows_are_lanes() && job.rows % threads == 0;
    if (threads > 1 && steps_ > 0 && job.blocks >= threads && job.rows < enough_rows &&
        !rows_divide) {
      return run_in_steps(job, threads);
    }
    const std::int64_t grain = space_.interleaved_rows ? job.rows
                               : rows_are_lanes()      ? kLaneGrain
                                                       : 1;
    // Cores that write narrow adjacent stripes keep prefetching each other's cache lines. That
    // costs more than threading saves, unless the work is long.
    constexpr std::int64_t kWideStripe = 1024;
    constexpr double kLongWork = 100'000;
    if (writes_stripes_ && time < kLongWork && !writes_apart(job, space_.lane_axis))
      threads = static_cast<int>(std::clamp<std::int64_t>(job.rows / kWideStripe, 1, threads));
    if (scatters_) return scatter(job, grain, threads);
    // More shares would make the stripes of a column sum narrower.
    const bool has_stripes = space_.reduced_rank > 0 && rows_are_lanes();
    runtime::share_out(job.rows, grain, threads,
                       runtime::shares_for(has_stripes ? 0 : time, threads, has_loops_),
                       [&](std::int64_t begin, std::int64_t end) {
                         run_task(job, {begin, end}, {0, job.blocks}, ir::kAllSteps);
                       });
  }

  // It may be adding in place, so no thread may fail once another has begun.
  void scatter(const Job& job, std::int64_t grain, int threads) const {
    const std::size_t bytes = task_bytes(job, false);
    const TaskMemory memory;
    std::byte* const all = memory->reserve(threads * bytes);
    runtime::parallel_for(threads, [&](int part) {
      const auto begin = [&](int n) { return runtime::share_begin(job.rows, grain, n, threads); };
      run_task(job, {begin(part), begin(part + 1)}, {0, job.blocks}, ir::kAllSteps,
               all + part * bytes);
    });
  }

  void run_in_steps(Job& job, int threads) const {
    std::size_t bytes = 0;
    for (const ir::Scratch& each : scratch_) {
      if (each.size == Size::kBlockResults) bytes += bytes_of(each, job, true);
    }
    const Borrowed<runtime::Scratch, Job> shared;
    job.shared = shared->reserve(bytes);
    for (int step = 0; step < steps_; ++step) {
      const int parts = step % 2 == 0 ? threads : 1;  // Folding the blocks' results is little work.
      runtime::parallel_for(parts, [&](int part) {
        const auto begin = [&](int n) { return runtime::share_begin(job.blocks, 1, n, parts); };
        run_task(job, {0, job.rows}, {begin(part), begin(part + 1)}, static_cast<Bits>(step));
      });
    }
  }

  std::size_t bytes_of(const ir::Scratch& scratch, const Job& job, bool in_steps) const {
    std::int64_t count = ir::kRowTile;
    if (scratch.size == Size::kTileLanes) count *= ir::kReduceLanes;
    if (scratch.size == Size::kKeptTile) count = ir::kMostKept;
    if (scratch.size == Size::kRow) count = std::max(job.length, ir::kTileElements);
    if (scratch.size == Size::kBlockResults) {
      // Along rows, a tile has several rows only if each is one block.
      count = in_steps           ? job.blocks * job.rows
              : rows_are_lanes() ? job.blocks * ir::kRowTile
                                 : std::max(job.blocks, ir::kRowTile);
    }
    return runtime::Scratch::aligned(static_cast<std::size_t>(count) * size_of(scratch.type));
  }

  static bool is_shared(const ir::Scratch& scratch, bool in_steps) {
    return in_steps && scratch.size == Size::kBlockResults;
  }

  std::size_t argument_bytes(const Job& job) const {
    const std::size_t words =
        job.arguments.size() + static_cast<std::size_t>(Task::kScratch) + scratch_.size();
    return runtime::Scratch::aligned(words * sizeof(Bits));
  }

  std::size_t task_bytes(const Job& job, bool in_steps) const {
    std::size_t bytes = argument_bytes(job);
    for (const ir::Scratch& each : scratch_)
      bytes += is_shared(each, in_steps) ? 0 : bytes_of(each, job, in_steps);
    return bytes;
  }

  void run_task(const Job& job, Range rows, Range blocks, Bits step) const {
    // An element-wise kernel may be working in place too, so it takes its memory from the stack.
    if (scratch_.empty())
      return run_task(job, rows, blocks, step,
                      static_cast<std::byte*>(__builtin_alloca(argument_bytes(job))));
    const TaskMemory memory;
    run_task(job, rows, blocks, step, memory->reserve(task_bytes(job, step != ir::kAllSteps)));
  }

  void run_task(const Job& job, Range rows, Range blocks, Bits step, std::byte* own) const {
    if (rows.begin == rows.end) return;
    const bool in_steps = step != ir::kAllSteps;
    auto* const arguments = reinterpret_cast<Bits*>(own);
    own += argument_bytes(job);
    Bits* task = std::ranges::copy(job.arguments, arguments).out;
    const auto set = [&](Task word, auto value) {
      task[static_cast<std::size_t>(word)] = to_bits(value);
    };
    set(Task::kRowBegin, rows.begin);
    set(Task::kRowEnd, rows.end);
    set(Task::kBlockBegin, blocks.begin);
    set(Task::kBlockEnd, blocks.end);
    set(Task::kStep, step);
    set(Task::kStreaming, job.streaming);
    task += static_cast<std::size_t>(Task::kScratch);
    std::byte* shared = job.shared;
    for (const ir::Scratch& each : scratch_) {
      std::byte*& next = is_shared(each, in_steps) ? shared : own;
      *task++ = reinterpret_cast<std::uintptr_t>(next);
      next += bytes_of(each, job, in_steps);
    }
    job.program->run(job.entry != nullptr ? job.entry : job.program->compiled(), arguments,
                     job.spare);
    // Streaming stores are not ordered with the ordinary ones that announce the result.
    if (job.streaming) std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  ir::Space space_;
  std::vector<ir::Scratch> scratch_;
  int steps_;
  bool has_loops_;
  bool scatters_;
  StridedPrograms programs_;
  bool writes_stripes_ = false;
  std::optional<ir::Instruction> output_;
  double bytes_moved_ = 0;  // Per element, as is the time.
  double time_per_element_ = 0;
};

}  // namespace

std::shared_ptr<runtime::Executable> make_executable(const ir::Kernel& kernel) {
  return std::make_shared<CpuExecutable>(kernel, ir::schedule_for_cpu(kernel));
}

}  // namespace frit::cpu
