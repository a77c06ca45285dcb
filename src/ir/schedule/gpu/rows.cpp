// A kernel with reductions on a GPU: rows, columns and whole tensors alike. A team of threads takes
// a row, or one block of a long row. No barrier or exchange is inside a branch: teams past the last
// task repeat it, threads past a row's end repeat its last element, and neither stores.

#include "ir/core/threads.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/gpu/schedule.hpp"
#include "ir/schedule/gpu/team.hpp"
#include "ir/schedule/loops.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

using Form = GpuMapping::Form;

/// A thread folds this many blocks' results at once: four levels of the tree for one wait.
constexpr int kFoldedAtOnce = 16;

/// Writes one step's program.
class RowScheduler {
 public:
  RowScheduler(const Kernel& kernel, const GpuMapping& mapping, const GpuTarget& target,
               Program& program)
      : space_(kernel.space),
        body_(kernel.body),
        mapping_(mapping),
        builder_(program, mapping.position_type),
        emitter_(kernel, builder_),
        team_(builder_, mapping, target, space_.lane_axis < space_.kept_rank),
        is_held_(kernel.body),
        results_(kernel.body, kNone) {
    program.tables = body_.tables;
  }

  void run_all(const std::vector<Pass>& passes) {
    move_to_row(take_task());
    begin_ = builder_.position(0);
    end_ = argument(GpuArgument::kLength);
    for (const Pass& pass : passes) {
      run_pass(pass);
      for (const Id id : pass.reductions) emitter_.supply(id, [this, id] { return results_[id]; });
      if (!pass.row_outputs.empty()) store_if(leads(), pass.row_outputs);
    }
  }

  /// Neighbouring tasks are neighbouring rows, which may share their cache lines.
  void run_block(const Pass& pass) {
    const std::vector<Id> task =
        emit_unravel(builder_, take_task(), std::array{kNone, argument(GpuArgument::kRows)});
    const Id block = task[0];
    move_to_row(task[1]);
    find_block_results(task[1]);
    const Id block_length = builder_.position(kReduceBlock);
    begin_ = builder_.multiply(block, block_length);
    end_ = builder_.emit(Op::kMin,
                         {builder_.add(begin_, block_length), argument(GpuArgument::kLength)});
    run_pass(pass);
    emit_if(builder_, leads(), [&] {
      for (const Id id : pass.reductions) store_block_result(id, block, results_[id]);
    });
  }

  /// A workgroup takes a row, and folds its blocks' results where they lie.
  void fold_blocks(const Pass& pass) {
    const Id thread = builder_.emit(Op::kThread);
    const Id row = builder_.emit(Op::kGroup);
    move_to_row(row);
    find_block_results(row);
    emit_fold_levels(builder_, argument(GpuArgument::kBlocks), kFoldedAtOnce, [&](Id from, Id to) {
      emit_for(builder_, thread, to, kGroupSize, [&](Id first) {
        for (const Id id : pass.reductions) fold_every(id, first, to, from);
      });
      builder_.emit(Op::kBarrier);
    });
    store_if(builder_.emit(Op::kEqual, {thread, builder_.position(0)}), pass.row_outputs);
  }

 private:
  Id argument(GpuArgument which) {
    return builder_.emit(Op::kArgument, builder_.position_type(), {},
                         argument_number(space_, which));
  }
  Id both(Id a, Id b) { return builder_.emit(Op::kAnd, {a, b}); }

  Id take_task() {
    const Id group = builder_.emit(Op::kGroup);
    const Id task = builder_.add(
        builder_.multiply(group, builder_.position(kGroupSize / mapping_.team)), team_.number());
    const Id tasks = argument(GpuArgument::kTasks);
    has_task_ = builder_.emit(Op::kLess, {task, tasks});
    return emit_clamp(builder_, task, tasks);
  }

  /// Whether this thread stores its team's result.
  Id leads() {
    return both(has_task_, builder_.emit(Op::kEqual, {team_.member(), builder_.position(0)}));
  }

  void move_to_row(Id row) { emitter_.move_to(0, emit_unravel(builder_, row, kept_extents_)); }

  void store_if(Id condition, const std::vector<Id>& outputs) {
    emit_if(builder_, condition, [&] {
      const BodyEmitter::Scope scope(emitter_);
      emitter_.store_all(outputs);
    });
  }

  /// Each reduction has a 64-bit word for every row and block; a narrower type is packed at the
  /// start. Once the reduction is finished, a row's value is in its first block.
  void find_block_results(Id row) {
    const Id blocks = argument(GpuArgument::kBlocks);
    const Id words = builder_.multiply(argument(GpuArgument::kRows), blocks);
    std::size_t earlier = 0;
    for (Id id = 0; id < body_.size(); ++id) {
      if (!is_reduction(body_[id].op)) continue;
      const DType type = body_[id].type;
      const auto skipped = static_cast<std::int64_t>(earlier++ * sizeof(Bits) / size_of(type));
      block_results_[id] = {
          builder_.emit(Op::kBuffer, type, {}, argument_number(space_, GpuArgument::kBlockResults)),
          builder_.add(builder_.multiply(words, builder_.position(skipped)),
                       builder_.multiply(row, blocks))};
      emitter_.supply(id, [this, id] { return load_block_result(id, builder_.position(0)); });
    }
  }

  Id load_block_result(Id reduction, Id block) {
    const auto [buffer, first] = block_results_.at(reduction);
    return builder_.emit(Op::kLoad, {buffer, builder_.add(first, block)});
  }
  void store_block_result(Id reduction, Id block, Id value) {
    const auto [buffer, first] = block_results_.at(reduction);
    builder_.emit(Op::kStore, {buffer, builder_.add(first, block), value});
  }

  /// Folds the results that lie `step` apart, from `first` up to `count`, into the first.
  void fold_every(Id reduction, Id first, Id step, Id count) {
    std::vector<Id> values;
    for (Id at = first; values.size() < kFoldedAtOnce; at = builder_.add(at, step)) {
      values.push_back(
          builder_.emit(Op::kSelect, {builder_.emit(Op::kLess, {at, count}),
                                      load_block_result(reduction, emit_clamp(builder_, at, count)),
                                      emit_identity(builder_, body_[reduction])}));
    }
    store_block_result(reduction, first, emit_halving(builder_, body_[reduction], values));
  }

  /// Goes over the elements from `begin_` to `end_`, and sets the reductions' `results_`.
  void run_pass(const Pass& pass) {
    if (pass.roots.empty()) return;
    emitter_.hoist(pass.roots, ~space_.kept_axes());
    PerInstruction<Id> cells(body_);
    for (const Id id : pass.reductions) {
      cells[id] = emit_array(builder_, Op::kPrivateArray, body_[id].type, team_.cells(body_[id]));
      emit_repeat(builder_, team_.cells(body_[id]), [&](Id cell) {
        builder_.emit(Op::kStore, {cells[id], cell, emit_identity(builder_, body_[id])});
      });
    }
    if (mapping_.form == Form::kHeld) {
      run_chunk(pass, begin_, cells);
    } else {
      emit_for(builder_, begin_, end_, std::int64_t{mapping_.team} * mapping_.chunk,
               [&](Id first) { run_chunk(pass, first, cells); });
      release_held();
    }
    for (const Id id : pass.reductions) results_[id] = team_.fold(body_[id], cells[id], end_);
  }

  void run_chunk(const Pass& pass, Id first, const PerInstruction<Id>& cells) {
    const HeldValues inputs = make_room(inputs_along_row(pass));
    if (!inputs.empty()) for_each_element(first, [&](Id) { hold(inputs); });
    const HeldValues kept =
        make_room(mapping_.form == Form::kHeld ? pass.worth_keeping : std::vector<Id>());
    for_each_element(first, [&](Id element) {
      const Id is_inside = builder_.emit(Op::kLess, {element, end_});
      emitter_.hoist(pass.roots, 0);
      for (const Id id : pass.reductions) {
        const Id cell = emit_split(builder_, slot_, team_.cells(body_[id]))[1];
        const Id before = builder_.emit(Op::kLoad, {cells[id], cell});
        const Id after = emitter_.add_element(id, before);
        builder_.emit(Op::kStore,
                      {cells[id], cell, builder_.emit(Op::kSelect, {is_inside, after, before})});
      }
      hold(kept);
      if (!pass.outputs.empty()) store_if(both(is_inside, has_task_), pass.outputs);
    });
  }

  /// Calls `body` with the position of each of this thread's elements in a chunk.
  void for_each_element(Id first, const std::function<void(Id)>& body) {
    const Id own = builder_.add(first, team_.member());
    emit_repeat(builder_, mapping_.chunk, [&](Id slot) {
      const BodyEmitter::Scope scope(emitter_);
      slot_ = slot;
      const Id element =
          builder_.add(own, builder_.multiply(slot, builder_.position(mapping_.team)));
      emitter_.move_to(space_.kept_rank, emit_unravel(builder_, emit_clamp(builder_, element, end_),
                                                      reduced_extents_));
      body(element);
    });
  }

  std::vector<Id> inputs_along_row(const Pass& pass) const {
    const PerInstruction<bool> needed = emitter_.needed(pass.roots);
    std::vector<Id> inputs;
    for (Id id = 0; id < body_.size(); ++id) {
      if (needed[id] && body_[id].op == Op::kInput &&
          (emitter_.dependence(id).axes & ~space_.kept_axes()) != 0)
        inputs.push_back(id);
    }
    return inputs;
  }

  /// Values of the body, each with an array that has room for a chunk of it.
  using HeldValues = std::vector<std::pair<Id, Id>>;

  HeldValues make_room(const std::vector<Id>& values) {
    HeldValues held;
    for (const Id id : values) {
      if (std::exchange(is_held_[id], true)) continue;
      held.emplace_back(id,
                        emit_array(builder_, Op::kPrivateArray, body_[id].type, mapping_.chunk));
    }
    return held;
  }

  /// Puts the current element's values into their arrays, and has later loops take them from there.
  void hold(const HeldValues& held) {
    for (const auto& [id, array] : held) {
      builder_.emit(Op::kStore, {array, slot_, emitter_.value(id)});
      emitter_.supply(id, [this, from = array] { return builder_.emit(Op::kLoad, {from, slot_}); });
    }
  }

  void release_held() {
    for (Id id = 0; id < body_.size(); ++id) {
      if (std::exchange(is_held_[id], false)) emitter_.supply(id, nullptr);
    }
  }

  const Space& space_;
  const Program& body_;
  GpuMapping mapping_;
  Builder builder_;
  BodyEmitter emitter_;
  Team team_;
  PerInstruction<bool> is_held_;

  // Values in the scheduled program.
  std::vector<Id> kept_extents_ = emitter_.extents(0, space_.kept_rank);
  std::vector<Id> reduced_extents_ = emitter_.extents(space_.kept_rank, space_.rank());
  Id has_task_ = kNone, begin_ = kNone, end_ = kNone, slot_ = kNone;
  PerInstruction<Id> results_;
  /// A buffer, and the position there of this row's first block.
  std::map<Id, std::array<Id, 2>> block_results_;
};

}  // namespace

std::vector<GpuStep> schedule_rows(const Kernel& kernel, const GpuMapping& mapping,
                                   const GpuTarget& target) {
  const std::vector<Pass> passes = split_into_passes(kernel);
  const int teams = kGroupSize / mapping.team;
  std::vector<GpuStep> steps;
  const auto add_step = [&](GpuArgument count, int per_group) {
    steps.push_back({{}, count, per_group});
    return RowScheduler(kernel, mapping, target, steps.back().program);
  };
  if (mapping.form != Form::kStepped) {
    add_step(GpuArgument::kTasks, teams).run_all(passes);
    return steps;
  }
  for (const Pass& pass : passes) {
    if (!pass.roots.empty()) add_step(GpuArgument::kTasks, teams).run_block(pass);
    if (pass.needs_finishing()) add_step(GpuArgument::kRows, 1).fold_blocks(pass);
  }
  return steps;
}

}  // namespace frit::ir
