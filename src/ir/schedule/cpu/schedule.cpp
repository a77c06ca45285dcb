// There are four loop nests: element-wise, in order, lanes along a row, and lanes across rows
// (across_rows.cpp). The last two add in the same order.

#include "ir/schedule/cpu/schedule.hpp"

#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/schedule/cpu/nest.hpp"

namespace frit::ir {
namespace {

class CpuScheduler : CpuNest {
 public:
  CpuScheduler(const Kernel& kernel, CpuProgram& result)
      : CpuNest(kernel, result), row_scratch_(kernel.body, kNone) {}

  void run(bool in_order) {
    if (space_.reduced_rank == 0) return walk_elements();
    in_order ? walk_in_order() : walk_along_rows();
  }

 private:
  void walk_elements() {
    const Pass& pass = passes_[0];
    result_.steps = 0;
    for_row_segments(0, [&](const Segment& segment) {
      for_lanes(segment, zero_, pass.roots, [&] {
        prefetch(pass);
        emitter_.store_all(pass.outputs, streaming_);
      });
    });
  }

  /// Only rows are independent. Unless they lie side by side, scalar code is the fastest.
  void walk_in_order() {
    const Pass& pass = passes_[0];
    const auto emit_point = [&] { emitter_.store_all(pass.outputs); };
    result_.steps = 0;
    for_row_segments(along_rows() ? 1 : kRowTile, [&](const Segment& tile) {
      if (along_rows()) {
        emitter_.hoist(pass.roots, reduced_axes());
        return emitter_.for_each_in_order(emit_point);
      }
      emit_for(builder_, zero_, length_, 1, [&](Id element) {
        const Id next = next_distance(pass.outputs[0], element);
        emitter_.move_to(space_.kept_rank, {element});
        for_lanes(tile, zero_, pass.roots, [&] {
          if (next != kNone) {
            emitter_.prefetch_target(pass.outputs[0], next);
            prefetch_inputs(1);
          }
          emit_point();
        });
      });
    });
  }

  /// For a scatter of whole rows, the distance that the next iteration writes to.
  Id next_distance(Id output, Id element) {
    const Id distance = body_[output].operands[1];
    if (body_[output].op != Op::kScatter ||
        has_axis(emitter_.dependence(distance).axes, space_.lane_axis))
      return kNone;
    const BodyEmitter::Scope scope(emitter_);
    emitter_.move_to(
        space_.kept_rank,
        {builder_.emit(Op::kMin, {builder_.add(element, one_), builder_.subtract(length_, one_)})});
    return emitter_.value(distance);
  }

  void walk_along_rows() {
    const Id pitch = builder_.emit(Op::kSelect, {all_steps_, zero_, blocks_});
    for (const Pass& pass : passes_) {
      for (const Id id : pass.worth_keeping) {
        if (!space_.long_rows) row_scratch_[id] = scratch(id, Size::kRow);
      }
    }
    for_row_segments(1, [&](const Segment& row) {
      results_at_ = builder_.multiply(row.position, pitch);
      int number = 0;
      for (const Pass& pass : passes_) {
        emitter_.hoist(pass.roots, reduced_axes());
        step(number++, [&] { pass_along_row(pass); });
        if (pass.needs_finishing()) step(number++, [&] { finish_along_row(pass); });
      }
      end_steps();
    });
    if (std::ranges::count(result_.scratch, Size::kRow, &Scratch::size) > 0) result_.steps = 0;
  }

  void pass_along_row(const Pass& pass) {
    for_blocks([&](Id block, Id begin, Id end) {
      PerInstruction<Id> accumulators(body_);
      for (const Id id : pass.reductions) {
        accumulators[id] = builder_.emit(Op::kAccumulator, {identity(id)}, body_[id].immediate);
      }
      emit_for_segments(builder_, reduced_extents_, begin, end, 0, [&](const Segment& segment) {
        emitter_.move_to(space_.kept_rank, segment.index);
        for_lanes(segment, segment.position, pass.roots, [&] {
          prefetch(pass);
          emitter_.hoist(pass.roots, 0);
          for (const Id id : pass.reductions) {
            builder_.emit(Op::kAccumulate,
                          {accumulators[id], emitter_.value(body_[id].operands[0])},
                          space_.reduced_rank > 1 ? 1 : 0);
          }
          for (const Id id : pass.worth_keeping) {
            if (row_scratch_[id] != kNone) keep(id, row_scratch_[id]);
          }
          emitter_.store_all(pass.outputs, streaming_);
        });
      });
      for (const Id id : pass.reductions) {
        builder_.emit(Op::kStore, {block_results_[id], builder_.add(results_at_, block),
                                   builder_.emit(Op::kFold, {accumulators[id]})});
      }
    });
  }

  void finish_along_row(const Pass& pass) {
    emit_fold(builder_, blocks_, [&](Id i, Id j) {
      for (const Id id : pass.reductions) {
        const Id buffer = block_results_[id];
        const Id target = builder_.add(results_at_, i);
        const Id a = builder_.emit(Op::kLoad, {buffer, target});
        const Id b = builder_.emit(Op::kLoad, {buffer, builder_.add(results_at_, j)});
        builder_.emit(Op::kStore, {buffer, target, combine(id, a, b)});
      }
    });
    emitter_.store_all(pass.row_outputs);
  }

  /// For each value, the scratch array that keeps it for later passes over its row, if any.
  PerInstruction<Id> row_scratch_;
};

}  // namespace

CpuProgram schedule_for_cpu(const Kernel& kernel) {
  const Kernel lowered{kernel.space, simplify(lower_float_extrema(kernel.body))};
  CpuProgram result;
  result.program.tables = lowered.body.tables;
  const Space& space = kernel.space;
  if (space.reduced_rank > 0 && space.lane_axis < space.kept_rank && !kernel.runs_in_order()) {
    schedule_across_rows(lowered, result);
  } else {
    CpuScheduler(lowered, result).run(kernel.runs_in_order());
  }
  result.program = drop_unused(result.program);
  verify(result.program, Stage::kLanes);
  return result;
}

}  // namespace frit::ir
