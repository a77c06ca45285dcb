#pragma once

// Runs a thread program with one thread on each lane. Where threads part ways, all lanes go through
// both sides under a mask, and a side that no lane takes is skipped. What is the same for all lanes
// stays a single value, and a position that rises evenly with the lane stays a ramp, so that
// neighbours are moved as one vector.

#include <span>

#include "ir/core/builder.hpp"
#include "ir/passes/divergence.hpp"

namespace frit::ir {

class LaneEmitter {
 public:
  LaneEmitter(const Program& threads, const Divergence& divergence, Builder& builder);

  /// Says what stands for an instruction, which is then not emitted.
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

  /// A value that is the same for all lanes is a ramp too. Others give `kNone`.
  Ramp ramp_of(Id id);
  Ramp combine_ramps(const Instruction& instruction);

  /// These give the value that a load finds. A `mask` of `kNone` stands for all lanes.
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
  /// The lanes that are here, of which there is at least one, or `kNone` for all.
  Id mask_ = kNone;
  /// The variable for the lanes that are still in the innermost loop, if they leave it one by one.
  Id looping_ = kNone;
};

/// Emits a copy of a program that `Op::kInvoke` names, on lanes if any argument varies.
Id emit_call(Builder& builder, const Program& function, std::span<const Id> arguments);

}  // namespace frit::ir
