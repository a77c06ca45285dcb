#pragma once

// Vectorises a thread program, with one thread on each lane. At a divergent branch, all lanes run
// both sides under a mask, and a side that no lane takes is skipped. Uniform values stay scalar,
// and a position that is linear in the lane stays a ramp, so that neighbours move as one vector.

#include <span>

#include "ir/core/builder.hpp"
#include "ir/passes/divergence.hpp"

namespace frit::ir {

class LaneEmitter {
 public:
  LaneEmitter(const Program& threads, const Divergence& divergence, Builder& builder);

  /// Supplies an instruction's value, so that it is not emitted.
  void bind(Id id, Id value) { values_[id] = value; }
  /// The same for the int64 `first + lane * step`.
  void bind_ramp(Id id, Id first, Id step);

  /// Emits the instructions from `begin` up to `end`, which hold whole blocks and no barrier.
  void emit(Id begin, Id end);
  Id value(Id id) const { return values_[id]; }

 private:
  struct Ramp {
    Id first = kNone, step = kNone;
  };

  bool varies(Id emitted) const { return builder_.program()[emitted].varying; }
  Id masked(Id condition);
  void emit_one(Id id);
  void emit_branch(Id id);
  void emit_loop(Id id);
  void emit_break(Id condition);
  void emit_write(Id id);

  /// A uniform value is a ramp of step 0. A value that is no ramp gives `kNone`.
  Ramp ramp_of(Id id);
  Ramp combine_ramps(const Instruction& instruction);

  /// For a load, these return the loaded value. A `mask` of `kNone` means all lanes.
  Id emit_access(Id id);
  Id emit_access(const Instruction& access, Id mask, bool may_be_empty);
  Id emit_consecutive(const Instruction& access, Id first, Id mask);
  Id emit_scattered(const Instruction& access, Id mask);

  const Program& threads_;
  const Divergence& divergence_;
  Builder& builder_;
  PerInstruction<Id> ends_;
  PerInstruction<Id> values_;
  PerInstruction<Ramp> ramps_;
  /// The active lanes, of which there is at least one, or `kNone` for all.
  Id mask_ = kNone;
  /// The variable for the lanes that are still in the innermost loop, if they leave it one by one.
  Id looping_ = kNone;
};

/// Emits a copy of a program that `Op::kInvoke` names, on lanes if any argument varies.
Id emit_call(Builder& builder, const Program& function, std::span<const Id> arguments);

}  // namespace frit::ir
