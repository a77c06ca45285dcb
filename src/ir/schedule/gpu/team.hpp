#pragma once

// The threads that share a row, and how they combine their parts of a reduction in the order that
// `Op::kReduce` lays down. Thread m of a team of n takes elements m, m + n, m + 2n and so on.

#include <map>
#include <vector>

#include "ir/core/builder.hpp"
#include "ir/schedule/gpu/mapping.hpp"

namespace frit::ir {

/// Adds the upper half of 2^n values onto the lower half until one value is left.
Id emit_halving(Builder& builder, const Instruction& reduction, std::vector<Id> values);

class Team {
 public:
  /// With `side_by_side`, neighbouring threads are in different teams, and else in the same.
  Team(Builder& builder, const GpuMapping& mapping, const GpuTarget& target, bool side_by_side);

  /// The team's number in its workgroup, and this thread's in its team.
  Id number() const { return number_; }
  Id member() const { return member_; }

  /// How many running results a thread keeps. Its k-th element joins result k modulo that.
  int cells(const Instruction& reduction) const;

  /// The team's result from each thread's array of cells, for a row of `length`. All the threads of
  /// the workgroup must get here, outside any block.
  Id fold(const Instruction& reduction, Id cells_array, Id length);

 private:
  Id staging(DType type);
  Id add_up_lanes(const Instruction& reduction, Id cells_array, Id length);
  Id fold_among(int size, const Instruction& reduction, Id value);

  Builder& builder_;
  GpuMapping mapping_;
  bool exchanges_;
  bool side_by_side_;
  Id thread_, number_, member_;
  std::map<DType, Id> staging_;
};

}  // namespace frit::ir
