#pragma once

// What the schedules of all forms start from.

#include <vector>

#include "ir/core/threads.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/gpu/schedule.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::ir {

/// Writes one thread's program for a kernel.
class ThreadScheduler {
 protected:
  ThreadScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : space_(kernel.space),
        body_(kernel.body),
        mapping_(mapping),
        builder_(program, mapping.position_type),
        emitter_(kernel, builder_) {
    program.tables = body_.tables;
  }

  Id argument(GpuArgument which, DType type) {
    return builder_.emit(Op::kArgument, type, {}, argument_number(space_, which));
  }
  Id argument(GpuArgument which) { return argument(which, builder_.position_type()); }
  Id buffer(GpuArgument which, DType type) {
    return builder_.emit(Op::kBuffer, type, {}, argument_number(space_, which));
  }

  Id is_below(Id a, Id b) { return builder_.emit(Op::kLess, {a, b}); }
  Id both(Id a, Id b) { return builder_.emit(Op::kAnd, {a, b}); }
  Id ahead(Id position, Id steps, std::int64_t step) {
    return emit_ahead(builder_, position, steps, step);
  }
  void move_to_row(Id row) {
    emitter_.move_to(0, emit_unravel(builder_, row, emitter_.extents(0, space_.kept_rank)));
  }
  /// For a kernel that runs in order, whose points are numbered row by row.
  void move_to_point(Id point, Id length) {
    const std::vector<Id> parts = emit_unravel(builder_, point, std::array{kNone, length});
    move_to_row(parts[0]);
    emitter_.move_to(space_.kept_rank, {parts[1]});
  }

  Id load(Id array, Id position) { return builder_.emit(Op::kLoad, {array, position}); }
  void store(Id array, Id position, Id value) {
    builder_.emit(Op::kStore, {array, position, value});
  }
  /// A private array for values of a body's instruction.
  Id array_for(Id id, int count) {
    return emit_array(builder_, Op::kPrivateArray, body_[id].type, count);
  }

  /// Whether a `kInput` or a `kOutput` has a stride of 1 along the lanes.
  bool is_consecutive(Id access) const {
    return space_.operands[body_[access].immediate][space_.lane_axis] == Stride::kOne;
  }
  /// Writes a `kOutput` at the current index, with a value that was computed earlier.
  void write(Id output, Id value) {
    store(emitter_.buffer_of(output), emitter_.position_of(output), value);
  }

  const Space& space_;
  const Program& body_;
  GpuMapping mapping_;
  Builder builder_;
  BodyEmitter emitter_;
};

}  // namespace frit::ir
