// A scatter with few rows. Its order matters only among the points that write to one place. So each
// point gets a key from its place, the keys of a row are sorted stably, and one thread takes each
// run of equal keys. That uses the whole device, and gives the bits of a sequential loop.

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

class SortedScatterScheduler : ThreadScheduler {
 public:
  SortedScatterScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program),
        outputs_(split_into_passes(kernel)[0].outputs),
        shares_indices_(shares_indices(kernel)) {}

  void write_keys() {
    const Id task = emit_thread_in_grid(builder_);
    emit_if(builder_, is_below(task, argument(GpuArgument::kKeyCount)), [&] {
      move_to_point(task, length_);
      store(keys_, task, key_of(emitter_.value(body_[outputs_[0]].operands[1])));
    });
  }

  /// Rows that share their keys go to neighbouring threads, since they are neighbours in memory.
  void scatter_runs() {
    const Id task = emit_thread_in_grid(builder_);
    emit_if(builder_, is_below(task, argument(GpuArgument::kTasks)), [&] {
      const Id inner = shares_indices_ ? argument(GpuArgument::kRows) : length_;
      const std::vector<Id> parts = emit_unravel(builder_, task, std::array{kNone, inner});
      move_to_row(parts[shares_indices_ ? 1 : 0]);
      const Id first = shares_indices_ ? parts[0] : task;
      const Id row_start =
          shares_indices_ ? builder_.position(0) : builder_.subtract(task, parts[1]);
      const Id key = load(keys_, first);
      const Id before =
          builder_.emit(Op::kMax, {builder_.subtract(first, builder_.position(1)), row_start});
      const Id starts_run = builder_.emit(
          Op::kOr, {builder_.emit(Op::kEqual, {first, row_start}), differs(before, key)});
      emit_if(builder_, starts_run,
              [&] { scatter_run(first, builder_.add(row_start, length_), key); });
    });
  }

 private:
  Id differs(Id position, Id key) {
    return builder_.emit(Op::kNotEqual, {load(keys_, position), key});
  }

  /// Distances are multiples of a stride, so they are hashed: the high bits of a product with 2^32
  /// over the golden ratio spread any such sequence evenly.
  Id key_of(Id distance) {
    const Id hash = builder_.emit(Op::kMultiply, {builder_.emit(Op::kCast, uint32, {distance}),
                                                  builder_.constant(uint32, 0x9e3779b9)});
    const Id dropped = builder_.emit(
        Op::kSubtract, {builder_.constant(uint32, 32), argument(GpuArgument::kKeyBits, uint32)});
    return builder_.emit(Op::kShiftRight, {hash, dropped});
  }

  void scatter_run(Id first, Id end, Id key) {
    emitter_.hoist(outputs_, ~space_.kept_axes());
    const Id order = buffer(GpuArgument::kOrder, int64);
    emit_for(builder_, first, end, 1, [&](Id position) {
      const BodyEmitter::Scope scope(emitter_);
      const Id point = builder_.emit(Op::kCast, builder_.position_type(), {load(order, position)});
      builder_.emit(Op::kBreakIf, {differs(position, key)});
      emitter_.move_to(space_.kept_rank, {point});
      emitter_.store_all(outputs_);
    });
  }

  std::vector<Id> outputs_;
  bool shares_indices_;

  // Values in the scheduled program.
  Id length_ = argument(GpuArgument::kLength);
  Id keys_ = buffer(GpuArgument::kKeys, uint32);
};

}  // namespace

std::vector<GpuStep> schedule_sorted_scatter(const Kernel& kernel, const GpuMapping& mapping) {
  std::vector<GpuStep> steps{{.count = GpuArgument::kKeyCount, .per_group = kGroupSize},
                             {.per_group = kGroupSize}};
  SortedScatterScheduler(kernel, mapping, steps[0].program).write_keys();
  SortedScatterScheduler(kernel, mapping, steps[1].program).scatter_runs();
  return steps;
}

}  // namespace frit::ir
