#pragma once

// Which values and branches differ among the threads of a vector, or of a workgroup.

#include <optional>

#include "ir/core/program.hpp"

namespace frit::ir {

struct Divergence {
  /// For a value or a variable, whether it differs. For a branch or a loop, whether some threads
  /// may be inside it while others are not. For `kWrite`, whether inactive threads must keep the
  /// variable's old value.
  PerInstruction<bool> varies;

  /// `given` says which leaves vary, and overrides what would be inferred from operands. Loads from
  /// one address are uniform, since programs have no races.
  Divergence(const Program& threads, const PerInstruction<std::optional<bool>>& given);
};

}  // namespace frit::ir
