// A scan or a scatter on a GPU. One thread runs a row's points sequentially, so there are no
// atomics and the bits are the CPU's. Where a scan's rows are consecutive, the workgroup moves a
// few columns of all its rows at a time, through its memory, so that loads and stores are
// coalesced, or at least under way together.

#include <map>

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

class InOrderScheduler : ThreadScheduler {
 public:
  InOrderScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program),
        outputs_(split_into_passes(kernel)[0].outputs),
        staged_(kernel.body, kNone) {}

  void run() {
    const Id row = emit_thread_in_grid(builder_);
    if (columns_ > 1) return run_staged(row);
    emit_if(builder_, is_below(row, rows_), [&] {
      move_to(row);
      emitter_.hoist(outputs_, ~space_.kept_axes());
      emitter_.for_each_in_order([&] { emitter_.store_all(outputs_); });
    });
  }

 private:
  void move_to(Id row) { move_to_row(emit_clamp(builder_, row, rows_)); }

  void run_staged(Id row) {
    const std::vector<Id> inputs = emitter_.inputs_of(outputs_, [&](Id id) {
      return space_.operands[body_[id].immediate][space_.lane_axis] != Stride::kZero;
    });
    make_room(inputs);
    const BodyEmitter::Carried carried = emitter_.carry_results();
    emit_for(builder_, builder_.position(0), length_, columns_, [&](Id first) {
      for_each_staged(first, [&](Id) {
        for (const Id id : inputs) store(staged_[id], place_, emitter_.value(id));
      });
      builder_.emit(Op::kBarrier);
      for (const Id id : inputs)
        emitter_.supply(id, [this, id] { return load(staged_[id], place_); });
      scan_columns(row, first, carried);
      builder_.emit(Op::kBarrier);
      for_each_staged(first, [&](Id is_inside) {
        emit_if(builder_, is_inside, [&] {
          for (const Id id : outputs_) write(id, load(staged_[id], place_));
        });
      });
    });
  }

  /// An output takes the place of an input of its type, whose element has been read by then.
  void make_room(const std::vector<Id>& inputs) {
    const auto new_array = [&](Id id) {
      return emit_array(builder_, Op::kSharedArray, body_[id].type, kGroupSize * pitch_);
    };
    std::multimap<DType, Id> spare;
    for (const Id id : inputs) spare.emplace(body_[id].type, staged_[id] = new_array(id));
    for (const Id id : outputs_) {
      const auto taken = spare.extract(body_[id].type);
      staged_[id] = taken ? taken.mapped() : new_array(id);
    }
  }

  /// Past the row's end this computes garbage, which is not written.
  void scan_columns(Id row, Id first, const BodyEmitter::Carried& carried) {
    const BodyEmitter::Scope row_scope(emitter_);
    move_to(row);
    emit_for(builder_, builder_.position(0), builder_.position(columns_), 1, [&](Id column) {
      const BodyEmitter::Scope scope(emitter_);
      place_ = ahead(column, thread_, pitch_);
      emitter_.move_to(space_.kept_rank,
                       {emit_clamp(builder_, builder_.add(first, column), length_)});
      emitter_.hoist(outputs_, 0);
      for (const Id id : outputs_)
        store(staged_[id], place_, emitter_.value(body_[id].operands[0]));
      emitter_.pass_on(carried);
    });
  }

  /// Goes over this thread's share of the workgroup's rows, at the columns from `first`. Each time
  /// it has the same places, so no barrier need part the last stores from the next loads.
  void for_each_staged(Id first, const std::function<void(Id)>& body) {
    const std::array<Id, 2> own = emit_split(builder_, thread_, columns_);
    const Id element = builder_.add(first, own[1]);
    emit_repeat(builder_, columns_, [&](Id turn) {
      const BodyEmitter::Scope scope(emitter_);
      const Id in_group = ahead(own[0], turn, kGroupSize / columns_);
      const Id row = ahead(in_group, builder_.emit(Op::kGroup), kGroupSize);
      place_ = ahead(own[1], in_group, pitch_);
      move_to(row);
      emitter_.move_to(space_.kept_rank, {emit_clamp(builder_, element, length_)});
      body(both(is_below(row, rows_), is_below(element, length_)));
    });
  }

  int columns_ = mapping_.chunk;
  /// The padding spreads a column over the banks of workgroup memory.
  int pitch_ = columns_ + 1;
  std::vector<Id> outputs_;

  // Values in the scheduled program.
  Id rows_ = argument(GpuArgument::kRows), length_ = argument(GpuArgument::kLength);
  Id thread_ = builder_.emit(Op::kThread);
  PerInstruction<Id> staged_;
  Id place_ = kNone;
};

}  // namespace

GpuStep schedule_in_order(const Kernel& kernel, const GpuMapping& mapping) {
  GpuStep step{.per_group = kGroupSize};
  InOrderScheduler(kernel, mapping, step.program).run();
  return step;
}

}  // namespace frit::ir
