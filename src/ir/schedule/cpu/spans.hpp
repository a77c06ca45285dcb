#pragma once

// Index set splitting. Threads compare their index with bounds to check an access, treat a border
// or clamp. Along a row of the grid, each such comparison changes its answer at most twice. So the
// row is split into spans at those points, and the comparisons are hoisted out of each span's lane
// loop. The interior of a stencil then runs with no masks and no checks.

#include <cstdint>
#include <functional>
#include <optional>

#include "ir/core/builder.hpp"

namespace frit::ir {

class Spans {
 public:
  /// How a value changes from one thread of a span to the next.
  enum class Change : std::uint8_t {
    kArbitrary,
    kUniform,
    kLinear,  ///< An int64 that rises by 0 or 1 with each.
  };

  Spans(const Program& threads, std::size_t lane_axis);

  Change change(Id id) const { return changes_[id]; }

  struct Start {
    /// The first thread's uniform and linear values, and the steps of the linear ones.
    PerInstruction<Id> values, steps;
    Id length;
  };
  /// Emits the `Start` of the longest span that begins at a given thread, up to `longest` > 0.
  /// `leaf` gives that thread's `kIndex` or `kGroupIndex`.
  Start emit_start(Builder& builder, const std::function<Id(const Instruction&)>& leaf,
                   Id longest) const;

 private:
  Change classify(const Instruction& instruction, std::size_t lane_axis) const;
  /// If it compares or clamps a linear value by a uniform one, which operand is the linear one.
  std::optional<std::size_t> linear_side(const Instruction& instruction) const;
  Id emit_step(Builder& builder, Id id, const Start& start) const;
  /// How many threads after the first give the same answers there, as a uint64 of at most `room`.
  Id emit_room(Builder& builder, Id id, const Start& start, Id room) const;

  const Program& threads_;
  PerInstruction<Change> changes_;
  /// Whether a linear value is the index plus a small constant, and so cannot wrap around.
  PerInstruction<bool> is_near_index_;
};

}  // namespace frit::ir
