#pragma once

// What the CPU's loop nests share: the task's arguments, scratch memory, steps and lane loops.

#include <algorithm>

#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/cpu/schedule.hpp"
#include "ir/schedule/loops.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {

/// The nest whose lanes run along a row, which serves softmax and the norms.
void schedule_along_rows(const Kernel& kernel, CpuProgram& result);
/// The nest whose lanes run across rows, which serves column sums and matmuls.
void schedule_across_rows(const Kernel& kernel, CpuProgram& result);

class CpuNest {
 protected:
  using Size = Scratch::Size;

  CpuNest(const Kernel& kernel, CpuProgram& result)
      : space_(kernel.space),
        body_(kernel.body),
        result_(result),
        builder_(result.program),
        emitter_(kernel, builder_),
        passes_(split_into_passes(kernel)),
        block_results_(kernel.body, kNone) {
    read_task();
    for (const Pass& pass : passes_) {
      for (const Id id : pass.reductions) {
        block_results_[id] = scratch(id, Size::kBlockResults);
        forget(id);
      }
    }
    for (const Pass& pass : passes_) {
      emitter_.hoist(pass.roots, ~AxisSet{0});
      emitter_.hoist(pass.row_outputs, ~AxisSet{0});
      result_.steps += pass.needs_finishing() ? 2 : 1;
    }
  }

  bool along_rows() const { return space_.lane_axis >= space_.kept_rank; }
  AxisSet reduced_axes() const { return ~space_.kept_axes(); }

  Id task(Task word, DType type = int64) {
    return builder_.emit(Op::kArgument, type, {},
                         space_.argument_count() + static_cast<std::size_t>(word));
  }

  void read_task() {
    zero_ = builder_.position(0);
    one_ = builder_.position(1);
    rows_ = length_ = one_;
    for (const Id extent : kept_extents_) rows_ = builder_.multiply(rows_, extent);
    for (const Id extent : reduced_extents_) length_ = builder_.multiply(length_, extent);
    block_length_ = builder_.position(kReduceBlock);
    blocks_ = builder_.add(
        builder_.emit(Op::kDivide, {builder_.subtract(length_, one_), block_length_}), one_);
    step_ = task(Task::kStep, uint64);
    all_steps_ = builder_.emit(Op::kEqual, {step_, builder_.constant(uint64, kAllSteps)});
    streaming_ = task(Task::kStreaming, bool_);
  }

  /// So that arrays of 32-bit values, that far apart, each start on a cache line.
  Id round_up_to_line(Id count) {
    return builder_.emit(Op::kAnd,
                         {builder_.add(count, builder_.position(15)), builder_.position(-16)});
  }

  /// A new scratch array for values of the instruction's type.
  Id scratch(Id id, Size size) {
    const std::size_t argument =
        space_.argument_count() + static_cast<std::size_t>(Task::kScratch) + result_.scratch.size();
    result_.scratch.push_back({body_[id].type, size});
    return builder_.emit(Op::kBuffer, body_[id].type, {}, argument);
  }

  Id load_lanes(Id buffer, Id at) { return builder_.emit(Op::kLoadLanes, {buffer, at, one_}); }
  void store_lanes(Id buffer, Id at, Id value) {
    builder_.emit(Op::kStoreLanes, {buffer, at, one_, value});
  }
  Id combine(Id reduction, Id a, Id b) { return emit_combine(builder_, body_[reduction], a, b); }
  Id identity(Id reduction) { return emit_identity(builder_, body_[reduction]); }

  /// A finished reduction's value, which is the first of its block results.
  Id load_result(Id reduction) {
    const Id buffer = block_results_[reduction];
    if (along_rows()) return builder_.emit(Op::kLoad, {buffer, results_at_});
    return load_lanes(buffer, builder_.add(results_at_, scratch_at_));
  }

  /// Emits `body`, to run if `step` is asked for. What follows, up to `end_steps`, runs only if a
  /// later step is, so that nothing reads a result before it is there.
  void step(int number, const std::function<void()>& body) {
    const Id here = builder_.constant(uint64, number);
    const Id asked = builder_.emit(Op::kEqual, {step_, here});
    emit_if(builder_, builder_.emit(Op::kOr, {all_steps_, asked}), [&] {
      const BodyEmitter::Scope scope(emitter_);
      body();
    });
    builder_.emit(Op::kIf, {builder_.emit(Op::kLess, {here, step_})});
  }

  void end_steps() {
    for (int i = 0; i < result_.steps; ++i) builder_.emit(Op::kEnd);
  }

  /// Calls `body` with each block of this task, and the positions where it begins and ends.
  void for_blocks(const std::function<void(Id, Id, Id)>& body) {
    emit_for(builder_, task(Task::kBlockBegin), task(Task::kBlockEnd), 1, [&](Id block) {
      const Id begin = builder_.multiply(block, block_length_);
      body(block, begin, builder_.emit(Op::kMin, {builder_.add(begin, block_length_), length_}));
    });
  }

  /// A lane loop over the segment, with invariants hoisted. `scratch_at_` counts from `origin`.
  void for_lanes(const Segment& segment, Id origin, const std::vector<Id>& roots,
                 const std::function<void()>& body) {
    const BodyEmitter::Scope scope(emitter_);
    emitter_.hoist(roots, axis_bit(space_.lane_axis));
    const Id shift = builder_.subtract(origin, segment.index.back());
    emitter_.for_lanes(segment.index.back(), segment.end, [&](Id first) {
      scratch_at_ = builder_.add(shift, first);
      body();
    });
  }

  /// Writes the value to a scratch array, and has later loops read it from there.
  void keep(Id id, Id buffer) {
    store_lanes(buffer, scratch_at_, emitter_.value(id));
    emitter_.supply(id, [this, buffer] { return load_lanes(buffer, scratch_at_); });
  }

  /// Has later loops compute the value again, or read a reduction's from its block results.
  void forget(Id id) {
    emitter_.supply(id, nullptr);
    if (is_reduction(body_[id].op)) emitter_.supply(id, [this, id] { return load_result(id); });
  }

  void for_row_segments(std::int64_t longest, const std::function<void(const Segment&)>& body) {
    emit_for_segments(builder_, kept_extents_, task(Task::kRowBegin), task(Task::kRowEnd), longest,
                      [&](const Segment& segment) {
                        emitter_.move_to(0, segment.index);
                        body(segment);
                      });
  }

  /// The per-row values that a pass computes once and reloads at each element. Interleaved rows
  /// need those too that it only loads.
  std::vector<Id> per_row_values(const Pass& pass) const {
    const PerInstruction<bool> needed = emitter_.needed(pass.roots);
    // A pair has no value to keep, though its members may.
    const auto per_row = [&](Id id) {
      return body_[id].op != Op::kPair && (emitter_.dependence(id).axes & reduced_axes()) == 0;
    };
    std::vector<Id> values;
    const auto consider = [&](Id id) {
      const bool computed = traits(body_[id].op).operands > 0 && !is_reduction(body_[id].op);
      if (needed[id] && (computed || space_.interleaved_rows) && per_row(id) &&
          has_axis(emitter_.dependence(id).axes, space_.kept_rank - 1) &&
          std::ranges::count(values, id) == 0) {
        values.push_back(id);
      }
    };
    for (Id id = 0; id < body_.size(); ++id) {
      if (needed[id] && !per_row(id)) std::ranges::for_each(operands_of(body_[id]), consider);
    }
    // Such a value may be summed, or written at each element, just as it is.
    if (space_.interleaved_rows) std::ranges::for_each(pass.roots, consider);
    return values;
  }

  /// For a pass that reads its inputs from one end to the other.
  void prefetch_ahead(const Pass& pass, Id rows = kNone) {
    for (const Id id : emitter_.inputs_of(pass.roots, [](Id) { return true; }))
      emitter_.prefetch_ahead(id, kPrefetchBytes, rows);
  }

  /// What lies some steps along an axis is pages away, beyond the hardware prefetcher's reach.
  void prefetch_inputs(std::size_t axis, Id steps) {
    for (Id id = 0; id < body_.size(); ++id) {
      if (body_[id].op == Op::kInput) emitter_.prefetch_along(id, axis, steps);
    }
  }

  const Space& space_;
  const Program& body_;
  CpuProgram& result_;
  Builder builder_;
  BodyEmitter emitter_;
  std::vector<Pass> passes_;

  // Values in the scheduled program.
  std::vector<Id> kept_extents_ = emitter_.extents(0, space_.kept_rank);
  std::vector<Id> reduced_extents_ = emitter_.extents(space_.kept_rank, space_.rank());
  Id zero_ = kNone, one_ = kNone, rows_ = kNone, length_ = kNone;
  Id block_length_ = kNone, blocks_ = kNone;
  Id step_ = kNone, all_steps_ = kNone, streaming_ = kNone;
  PerInstruction<Id> block_results_;
  Id results_at_ = kNone, scratch_at_ = kNone;
};

}  // namespace frit::ir
