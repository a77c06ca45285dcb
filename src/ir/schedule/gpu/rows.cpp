// A kernel with reductions on a GPU: rows, columns and whole tensors alike. A team of threads takes
// a row, or one block of a long row. No barrier or exchange is inside a branch: teams past the last
// task repeat it, threads past a row's end repeat its last load, and neither stores.

#include <utility>

#include "ir/schedule/gpu/blocks.hpp"
#include "ir/schedule/gpu/team.hpp"

namespace frit::ir {
namespace {

using Form = GpuMapping::Form;

/// Writes one step's program.
class RowScheduler : public BlockScheduler {
 public:
  RowScheduler(const Kernel& kernel, const GpuMapping& mapping, const GpuTarget& target,
               Program& program)
      : BlockScheduler(kernel, mapping, program),
        team_(builder_, space_, mapping, target),
        is_held_(kernel.body),
        is_held_by_row_(kernel.body),
        results_(kernel.body, kNone) {}

  void run_all(const std::vector<Pass>& passes) {
    move_to_rows(take_task());
    begin_ = builder_.position(0);
    end_ = argument(GpuArgument::kLength);
    for (const Pass& pass : passes) {
      run_pass(pass);
      for (const Id id : pass.reductions) supply_by_row(id, results_[id]);
      if (pass.row_outputs.empty()) continue;
      emit_if(builder_, leads(),
              [&] { for_each_row([&] { emitter_.store_all(pass.row_outputs); }); });
    }
  }

  /// Neighbouring tasks are neighbouring rows, which may share their cache lines.
  void run_block(const Pass& pass) {
    const Id tasks_per_block = emit_split(builder_, argument(GpuArgument::kRows), team_.rows())[0];
    const std::vector<Id> task =
        emit_unravel(builder_, take_task(), std::array{kNone, tasks_per_block});
    const Id block = task[0];
    move_to_rows(task[1]);
    find_block_results([this] { return builder_.add(first_row_, row_); });
    const Id block_length = builder_.position(kReduceBlock);
    begin_ = builder_.multiply(block, block_length);
    end_ = builder_.emit(Op::kMin,
                         {builder_.add(begin_, block_length), argument(GpuArgument::kLength)});
    run_pass(pass);
    emit_if(builder_, leads(), [&] {
      for_each_row([&] {
        for (const Id id : pass.reductions) store_block_result(id, block, load(results_[id], row_));
      });
    });
  }

 private:
  /// Values of the body, each with an array for it.
  using Arrays = std::vector<std::pair<Id, Id>>;

  Id take_task() {
    const Id task = ahead(team_.number(), builder_.emit(Op::kGroup), kGroupSize / mapping_.team);
    const Id tasks = argument(GpuArgument::kTasks);
    has_task_ = is_below(task, tasks);
    return emit_clamp(builder_, task, tasks);
  }

  /// Whether this thread stores its team's results.
  Id leads() {
    return both(has_task_, builder_.emit(Op::kEqual, {team_.member(), builder_.position(0)}));
  }

  void move_to_rows(Id number) {
    first_row_ = builder_.multiply(number, builder_.position(team_.rows()));
    const std::vector<Id> index = emit_unravel(builder_, first_row_, kept_extents_);
    emitter_.move_to(0, index);
    first_lane_ = index.back();
  }

  bool varies_along_row(Id id) const {
    return (emitter_.dependence(id).axes & ~space_.kept_axes()) != 0;
  }

  /// Goes over the elements from `begin_` to `end_`, and sets the reductions' `results_`.
  void run_pass(const Pass& pass) {
    if (pass.roots.empty()) return;
    const AxisSet own_rows = team_.rows() > 1 ? axis_bit(space_.lane_axis) : 0;
    emitter_.hoist(pass.roots, ~space_.kept_axes() | own_rows);
    if (own_rows != 0) hold_by_row(pass);
    PerInstruction<Id> cells(body_);
    for (const Id id : pass.reductions) {
      cells[id] = array_for(id, team_.cells(body_[id]));
      emit_repeat(builder_, team_.cells(body_[id]),
                  [&](Id cell) { store(cells[id], cell, emit_identity(builder_, body_[id])); });
    }
    const std::int64_t chunk_length =
        std::int64_t{mapping_.team} * mapping_.elements_per_thread() / team_.rows();
    if (mapping_.form == Form::kHeld || chunk_length == kReduceBlock) {
      run_chunk(pass, begin_, cells);
    } else {
      emit_for(builder_, begin_, end_, chunk_length,
               [&](Id first) { run_chunk(pass, first, cells); });
      release_held();
    }
    for (const Id id : pass.reductions) results_[id] = team_.fold(body_[id], cells[id]);
  }

  void run_chunk(const Pass& pass, Id first, const PerInstruction<Id>& cells) {
    load_inputs(pass, first);
    const Arrays kept =
        make_room(mapping_.form == Form::kHeld ? pass.worth_keeping : std::vector<Id>());
    for_each_load(first, [&](Id element) {
      const Arrays outputs = wide_arrays(pass.outputs);
      for_each_lane([&] {
        const Id is_inside = is_within_row(element, lane_);
        emitter_.hoist(pass.roots, 0);
        for (const Id id : pass.reductions) {
          const Id cell = team_.cell_of(body_[id], slot_);
          const Id before = load(cells[id], cell);
          const Id after = emitter_.add_element(id, before);
          store(cells[id], cell, builder_.emit(Op::kSelect, {is_inside, after, before}));
        }
        hold(kept);
        for (const auto& [id, array] : outputs)
          store(array, lane_, emitter_.value(body_[id].operands[0]));
        if (mapping_.width == 1) store_if(both(is_inside, has_task_), pass.outputs);
      });
      if (!outputs.empty()) emit_if(builder_, has_task_, [&] { store_widely(outputs, element); });
    });
  }

  /// For an element of the load that starts at `first`.
  Id is_within_row(Id first, Id lane) {
    return is_below(mapping_.is_ragged ? builder_.add(first, lane) : first, end_);
  }

  void store_widely(const Arrays& outputs, Id first) {
    const Id is_whole = is_within_row(first, builder_.position(mapping_.width - 1));
    emit_if(builder_, is_whole, [&] { move(Op::kStoreWide, outputs); });
    if (!mapping_.is_ragged) return;
    emit_if(builder_, builder_.emit(Op::kNot, {is_whole}), [&] {
      for_each_lane([&] {
        emit_if(builder_, is_within_row(first, lane_), [&] {
          for (const auto& [id, array] : outputs) write(id, load(array, lane_));
        });
      });
    });
  }

  void load_inputs(const Pass& pass, Id first) {
    const std::vector<Id> inputs = emitter_.inputs_of(
        pass.roots, [&](Id id) { return varies_along_row(id) && !is_held_[id]; });
    if (inputs.empty()) return;
    const Arrays held = make_room(inputs);
    for_each_load(first, [&](Id) {
      const Arrays wide = wide_arrays(inputs);
      move(Op::kLoadWide, wide);
      for (const auto& [id, array] : wide)
        emitter_.supply(id, [this, from = array] { return load(from, lane_); });
      for_each_lane([&] { hold(held); });
    });
  }

  /// Calls `body` at the first element of each of this thread's loads in a chunk, with its position
  /// in the row, which may lie past the end.
  void for_each_load(Id first, const std::function<void(Id)>& body) {
    const int length = mapping_.width / team_.rows();
    const Id own = ahead(first, team_.member(), length);
    const Id last_element = builder_.subtract(end_, builder_.position(1));
    const Id last =
        builder_.multiply(emit_split(builder_, last_element, length)[0], builder_.position(length));
    emit_repeat(builder_, mapping_.chunk, [&](Id number) {
      const BodyEmitter::Scope scope(emitter_);
      load_ = number;
      const Id element = ahead(own, number, std::int64_t{mapping_.team} * length);
      const std::vector<Id> index =
          emit_unravel(builder_, builder_.emit(Op::kMin, {element, last}), reduced_extents_);
      emitter_.move_to(space_.kept_rank, index);
      if (lanes_run_along_rows(space_)) first_lane_ = index.back();
      body(element);
    });
  }

  /// Calls `body` at each element of the current load.
  void for_each_lane(const std::function<void()>& body) {
    for_neighbours(mapping_.width, [&] {
      slot_ = ahead(lane_, load_, mapping_.width);
      body();
    });
  }

  void for_each_row(const std::function<void()>& body) { for_neighbours(team_.rows(), body); }

  void for_neighbours(int count, const std::function<void()>& body) {
    emit_repeat(builder_, count, [&](Id lane) {
      const BodyEmitter::Scope scope(emitter_);
      lane_ = lane;
      if (team_.rows() > 1) row_ = lane;
      if (count > 1) emitter_.move_to(space_.lane_axis, {builder_.add(first_lane_, lane)});
      body();
    });
  }

  /// Room for one load of each access that is moved by one instruction.
  Arrays wide_arrays(const std::vector<Id>& accesses) {
    Arrays arrays;
    for (const Id id : accesses) {
      if (mapping_.width > 1 && is_consecutive(id))
        arrays.emplace_back(id, array_for(id, mapping_.width));
    }
    return arrays;
  }

  void move(Op wide, const Arrays& accesses) {
    for (const auto& [id, array] : accesses)
      builder_.emit(wide, {emitter_.buffer_of(id), emitter_.position_of(id), array});
  }

  /// Room for a chunk of each value that has none yet.
  Arrays make_room(const std::vector<Id>& values) {
    Arrays held;
    for (const Id id : values) {
      if (!std::exchange(is_held_[id], true))
        held.emplace_back(id, array_for(id, mapping_.elements_per_thread()));
    }
    return held;
  }

  /// Puts the current element's values into their arrays, and has later loops take them from there.
  void hold(const Arrays& held) {
    for (const auto& [id, array] : held) {
      store(array, slot_, emitter_.value(id));
      emitter_.supply(id, [this, from = array] { return load(from, slot_); });
    }
  }

  void release_held() {
    for (Id id = 0; id < body_.size(); ++id) {
      if (std::exchange(is_held_[id], false)) emitter_.supply(id, nullptr);
    }
  }

  /// With several rows, computes beforehand what the pass needs of each row as a whole.
  void hold_by_row(const Pass& pass) {
    const PerInstruction<bool> needed = emitter_.needed(pass.roots);
    Arrays held;
    for (Id user = 0; user < body_.size(); ++user) {
      if (!needed[user] || !varies_along_row(user)) continue;
      for (const Id id : operands_of(body_[user])) {
        const bool differs = has_axis(emitter_.dependence(id).axes, space_.lane_axis);
        if (needed[id] && differs && !varies_along_row(id) && body_[id].op != Op::kPair &&
            !std::exchange(is_held_by_row_[id], true))
          held.emplace_back(id, array_for(id, team_.rows()));
      }
    }
    if (held.empty()) return;
    for_each_row([&] {
      for (const auto& [id, array] : held) store(array, row_, emitter_.value(id));
    });
    for (const auto& [id, array] : held) supply_by_row(id, array);
  }

  void supply_by_row(Id id, Id array) {
    is_held_by_row_[id] = true;
    emitter_.supply(id, [this, array] { return load(array, row_); });
  }

  Team team_;
  PerInstruction<bool> is_held_, is_held_by_row_;

  // Values in the scheduled program.
  std::vector<Id> kept_extents_ = emitter_.extents(0, space_.kept_rank);
  std::vector<Id> reduced_extents_ = emitter_.extents(space_.kept_rank, space_.rank());
  Id has_task_ = kNone, first_row_ = kNone, begin_ = kNone, end_ = kNone;
  /// The index along the lanes of the current load's first element.
  Id first_lane_ = kNone;
  /// The numbers of the current load in its chunk, and of the current element in its load, in its
  /// chunk and among the team's rows.
  Id load_ = kNone, lane_ = kNone, slot_ = kNone, row_ = builder_.position(0);
  /// For each reduction, an array with the result of each row.
  PerInstruction<Id> results_;
};

}  // namespace

std::vector<GpuStep> schedule_rows(const Kernel& kernel, const GpuMapping& mapping,
                                   const GpuTarget& target) {
  const std::vector<Pass> passes = split_into_passes(kernel);
  const int teams = kGroupSize / mapping.team;
  std::vector<GpuStep> steps;
  const auto add_step = [&](GpuArgument count, int per_group) {
    steps.push_back({{}, count, per_group, count == GpuArgument::kTasks ? mapping.resident : 0});
    return RowScheduler(kernel, mapping, target, steps.back().program);
  };
  if (mapping.form != Form::kStepped) {
    add_step(GpuArgument::kTasks, teams).run_all(passes);
    return steps;
  }
  for (const Pass& pass : passes) {
    if (!pass.roots.empty()) add_step(GpuArgument::kTasks, teams).run_block(pass);
    if (pass.needs_finishing()) add_step(GpuArgument::kAllFolders, kGroupSize).fold_blocks(pass);
  }
  return steps;
}

}  // namespace frit::ir
