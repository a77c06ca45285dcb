#include <algorithm>

#include "backends/cpu/executable.hpp"
#include "backends/cpu/tiered_program.hpp"
#include "base/borrowed.hpp"
#include "runtime/clock.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using ir::Op;
using runtime::Scratch;

/// A guess at a loop's trip count, which only decides whether to wake threads and to compile.
constexpr double kTripCount = 256;

double time_per_thread(const ir::Program& program) {
  const ir::PerInstruction<ir::Id> enclosing = find_enclosing_blocks(program);
  ir::PerInstruction<double> runs(program);
  double time = 0;
  for (ir::Id id = 0; id < program.size(); ++id) {
    const ir::Instruction& each = program[id];
    runs[id] = enclosing[id] == ir::kNone ? 1 : runs[enclosing[id]];
    if (each.op == Op::kLoop) runs[id] = kTripCount;
    if (each.op == Op::kIf && each.immediate == 1) runs[id] = 0;
    time += runs[id] * kTimePerCost * traits(each.op).cost;
  }
  return time;
}

class GridExecutable final : public runtime::Executable {
 public:
  GridExecutable(const ir::GridKernel& kernel, ir::CpuGridProgram scheduled)
      : grid_{.program = {}, .rank = kernel.rank, .workgroup = kernel.workgroup},
        array_bytes_(std::move(scheduled.array_bytes)),
        has_loops_(kernel.program.contains(Op::kLoop)),
        time_per_task_(time_per_thread(kernel.program) *
                       static_cast<double>(element_count(kernel.workgroup))),
        program_(std::move(scheduled.program)) {}

  void launch(std::span<const Bits> arguments) override {
    const runtime::HoldOffForks hold;
    const runtime::StandardFloatMode mode;
    const std::int64_t tasks = grid_.count_tasks(arguments);
    const double time = static_cast<double>(tasks) * time_per_task_;
    const TieredProgram::Entry entry = program_.choose_tier(kInterpreterSlowdown * time);
    const std::int64_t start = entry == nullptr ? runtime::now() : 0;
    const double expected = entry == nullptr ? kInterpreterSlowdown * time : time;
    const int threads = runtime::threads_for(expected);
    runtime::share_out(tasks, grid_.workgroup.empty() ? kLaneGrain : 1, threads,
                       runtime::shares_for(expected, threads, has_loops_),
                       [&](std::int64_t begin, std::int64_t end) { run(arguments, begin, end); });
    if (entry == nullptr) program_.add_interpreted_time(runtime::now() - start);
  }

 private:
  void run(std::span<const Bits> given, std::int64_t begin, std::int64_t end) const {
    const std::size_t word_bytes =
        Scratch::aligned((given.size() + 2 + array_bytes_.size()) * sizeof(Bits));
    std::size_t bytes = word_bytes;
    for (const std::size_t each : array_bytes_) bytes += Scratch::aligned(each);
    const Borrowed<Scratch, GridExecutable> memory;
    std::byte* next = memory->reserve(bytes);
    auto* const arguments = reinterpret_cast<Bits*>(std::exchange(next, next + word_bytes));
    Bits* word = std::ranges::copy(given, arguments).out;
    *word++ = to_bits(begin);
    *word++ = to_bits(end);
    for (const std::size_t each : array_bytes_)
      *word++ = to_bits(std::exchange(next, next + Scratch::aligned(each)));
    program_.run(program_.compiled(), arguments);
  }

  ir::GridKernel grid_;
  std::vector<std::size_t> array_bytes_;
  bool has_loops_;
  double time_per_task_;
  TieredProgram program_;
};

}  // namespace

std::shared_ptr<runtime::Executable> make_grid_executable(const ir::GridKernel& kernel) {
  return std::make_shared<GridExecutable>(kernel, ir::schedule_grid_for_cpu(kernel));
}

}  // namespace frit::cpu
