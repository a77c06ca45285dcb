#pragma once

// Threads compare their index with bounds all the time: to check an access, to treat a border, to
// clamp. Along a row of the grid, each such comparison changes its answer at most twice. So the row
// is cut into spans at those places, and within a span the comparisons are made once, ahead of the
// loop over lanes. The inside of a stencil then runs with no masks and no checks.

#include <cstdint>
#include <functional>
#include <optional>

#include "ir/core/builder.hpp"

namespace frit::ir {

class Spans {
 public:
  /// How a value changes from one thread of a span to the next.
  enum class Change : std::uint8_t {
    kAnyhow,
    kNot,
    kSteadily,  ///< It is an int64 that rises by 0 or 1 with each.
  };

  Spans(const Program& threads, std::size_t lane_axis);

  Change change(Id id) const { return changes_[id]; }

  struct Start {
    /// Of the first thread, for what does not change anyhow, with the step of what rises.
    PerInstruction<Id> values, steps;
    Id length;
  };
  /// Emits the start of the longest span from one thread on, of at most `longest`, which is not 0.
  /// `leaf` gives a `kIndex` or a `kGroupIndex` for that thread.
  Start emit_start(Builder& builder, const std::function<Id(const Instruction&)>& leaf,
                   Id longest) const;

 private:
  Change classify(const Instruction& instruction, std::size_t lane_axis) const;
  /// If it compares or clamps a rising value by a fixed one, which operand rises.
  std::optional<std::size_t> rising_side(const Instruction& instruction) const;
  Id emit_step(Builder& builder, Id id, const Start& start) const;
  /// How many threads after the first give the same answers there, as a uint64 of at most `room`.
  Id emit_room(Builder& builder, Id id, const Start& start, Id room) const;

  const Program& threads_;
  PerInstruction<Change> changes_;
  /// Whether a rising value is the index plus a small constant, and so cannot wrap around.
  PerInstruction<bool> is_near_index_;
};

}  // namespace frit::ir
