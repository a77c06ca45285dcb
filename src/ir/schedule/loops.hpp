#pragma once

// Structured control flow for schedules, written with callbacks.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/core/builder.hpp"

namespace frit::ir {

void emit_if(Builder& builder, Id condition, const std::function<void()>& body);
/// The same for a condition that seldom holds.
void emit_if_rarely(Builder& builder, Id condition, const std::function<void()>& body);

/// `for (i = first; i < end; i = next(i))`, where `next` is also the body. Gives the last i.
Id emit_while_below(Builder& builder, Id first, Id end, const std::function<Id(Id)>& next);

/// `for (i = begin; i < end; i += step) body(i)`
void emit_for(Builder& builder, Id begin, Id end, std::int64_t step,
              const std::function<void(Id)>& body);

/// Calls `body` with the position of lane 0.
void emit_for_lanes(Builder& builder, Id begin, Id end, const std::function<void(Id)>& body);

/// `position + steps * step`
inline Id emit_ahead(Builder& builder, Id position, Id steps, std::int64_t step) {
  return builder.add(position, builder.multiply(steps, builder.position(step)));
}

/// The index that has a row-major position. The first extent is not needed.
std::vector<Id> emit_unravel(Builder& builder, Id position, std::span<const Id> extents);

/// Consecutive positions along the last of some axes.
struct Segment {
  /// The index of the first, and its row-major position.
  std::vector<Id> index;
  Id position = kNone;
  /// Where the last entry of the index stops.
  Id end = kNone;
};

/// Splits row-major positions `begin` to `end` into segments. A `longest` of 0 sets no limit.
void emit_for_segments(Builder& builder, std::span<const Id> extents, Id begin, Id end,
                       std::int64_t longest, const std::function<void(const Segment&)>& body);

/// The levels of a fold of `count` values that takes `radix` of them at a time, a power of two.
/// `level(from, to)` must fold values i, i + to, i + 2 * to... below `from` into each i below `to`.
void emit_fold_levels(Builder& builder, Id count, int radix,
                      const std::function<void(Id, Id)>& level);

/// Folds `count` values as `Op::kReduce` describes. `combine(i, j)` must add value j onto value i.
void emit_fold(Builder& builder, Id count, const std::function<void(Id, Id)>& combine);

}  // namespace frit::ir
