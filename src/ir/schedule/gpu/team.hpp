#pragma once

// The threads that share a row, and how they combine their parts of a reduction in the order that
// `Op::kReduce` lays down. Thread m of a team of n makes loads m, m + n, m + 2n and so on of its
// row. A load has `width` elements: of that row, or of so many rows if the lanes run across them.

#include <map>
#include <vector>

#include "ir/core/builder.hpp"
#include "ir/schedule/gpu/mapping.hpp"

namespace frit::ir {

/// Adds the upper half of 2^n values onto the lower half until one value is left.
Id emit_halving(Builder& builder, const Instruction& reduction, std::vector<Id> values);

class Team {
 public:
  Team(Builder& builder, const Space& space, const GpuMapping& mapping, const GpuTarget& target);

  /// The team's number in its workgroup, and this thread's in its team.
  Id number() const { return number_; }
  Id member() const { return member_; }
  /// How many rows it has.
  int rows() const { return side_by_side_ ? mapping_.width : 1; }

  /// How many running results a thread keeps, and the one that an element of its chunk joins.
  int cells(const Instruction& reduction) const;
  Id cell_of(const Instruction& reduction, Id slot);

  /// An array of the rows' results, from each thread's array of cells. All the threads of the
  /// workgroup must get here, outside any block.
  Id fold(const Instruction& reduction, Id cells_array);

 private:
  Id staging(DType type);
  Id fold_own(const Instruction& reduction, Id cells_array, int first, int step);
  Id stage(const Instruction& reduction, Id cells_array);
  Id fold_staged(const Instruction& reduction, Id cells_array);
  void fold_side_by_side(const Instruction& reduction, Id cells_array, Id results);
  Id fold_among(int size, const Instruction& reduction, Id value);
  Id fold_shared(const Instruction& reduction, Id shared, Id first, int count, std::int64_t step);

  Builder& builder_;
  const Space& space_;
  GpuMapping mapping_;
  bool exchanges_;
  /// Whether neighbouring threads are in different teams.
  bool side_by_side_;
  Id thread_, number_, member_;
  std::map<DType, Id> staging_;
};

}  // namespace frit::ir
