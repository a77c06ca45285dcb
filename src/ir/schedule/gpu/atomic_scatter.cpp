// A scatter that adds integers. Any order gives the same bits, so each point has a thread.

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

class AtomicScatterScheduler : ThreadScheduler {
 public:
  AtomicScatterScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program),
        scatter_(split_into_passes(kernel)[0].outputs[0]),
        old_(find_integer_accumulator(kernel)) {}

  void run() {
    emitter_.supply(old_, [&] { return builder_.constant(body_[old_].type, 0); });
    const Id task = emit_thread_in_grid(builder_);
    const Id is_inside = is_below(task, argument(GpuArgument::kTasks));
    emit_if(builder_, is_inside, [&] {
      move_to_point(task, argument(GpuArgument::kLength));
      const Id amount = emitter_.value(body_[scatter_].operands[0]);
      builder_.emit(
          Op::kAtomic,
          {emitter_.buffer_of(scatter_), emitter_.position_of(scatter_), is_inside, amount},
          to_bits(Op::kAdd));
    });
  }

 private:
  Id scatter_, old_;
};

}  // namespace

GpuStep schedule_atomic_scatter(const Kernel& kernel, const GpuMapping& mapping) {
  GpuStep step{.per_group = kGroupSize};
  AtomicScatterScheduler(kernel, mapping, step.program).run();
  return step;
}

}  // namespace frit::ir
