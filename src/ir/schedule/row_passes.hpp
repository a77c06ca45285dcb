#pragma once

// Sorts a body's reductions and outputs into passes over a row, whatever runs those passes.

#include <vector>

#include "ir/core/builder.hpp"
#include "ir/core/kernel.hpp"

namespace frit::ir {

struct Pass {
  /// The reductions that this pass feeds. Only the last pass may have none.
  std::vector<Id> reductions;
  /// The outputs that it writes element by element.
  std::vector<Id> outputs;
  /// The outputs, one value per row, that can be written once it is over.
  std::vector<Id> row_outputs;
  /// The values that it needs at each element: its reductions' operands and its outputs.
  std::vector<Id> roots;
  /// The values that it computes and that are cheaper for later passes to reload than to recompute.
  /// `split_into_passes` finds them only if lanes run along the row.
  std::vector<Id> worth_keeping;

  /// Whether per-row work follows it. A row output may remain after its reduction was dropped.
  bool needs_finishing() const { return !reductions.empty() || !row_outputs.empty(); }
};

/// A kernel without reduced axes has one pass, with `outputs` alone.
std::vector<Pass> split_into_passes(const Kernel& kernel);

/// Fills in each pass's `worth_keeping`, from the values that change along any of `axes`.
void find_worth_keeping(const Kernel& kernel, AxisSet axes, std::vector<Pass>& passes);

/// The reduction's identity, which it starts from.
Id emit_identity(Builder& builder, const Instruction& reduction);

/// Joins two partial results of a reduction.
Id emit_combine(Builder& builder, const Instruction& reduction, Id a, Id b);

}  // namespace frit::ir
