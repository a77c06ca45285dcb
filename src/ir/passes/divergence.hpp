#pragma once

// Which values and branches of a thread program differ among threads that run together: the lanes
// of a vector, or a workgroup at a barrier.

#include <optional>

#include "ir/core/program.hpp"

namespace frit::ir {

struct Divergence {
  /// For a value or a variable, whether it differs. For a branch or a loop, whether some threads
  /// may be inside it while others are not. For `kWrite`, whether threads that are not there must
  /// keep what the variable holds.
  PerInstruction<bool> varies;

  /// `given` says so for the leaves that differ, and for whatever is known better than from its
  /// operands. Loads from one place give one value, since programs have no races.
  Divergence(const Program& threads, const PerInstruction<std::optional<bool>>& given);
};

}  // namespace frit::ir
