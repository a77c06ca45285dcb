#pragma once

// Checks and rewrites of programs. Each has a file of its own.

#include <string>

#include "ir/core/kernel.hpp"

namespace frit::ir {

/// Throws if the program breaks a rule of the IR at that stage.
void verify(const Program& program, Stage stage);

/// One line per instruction, for people to read.
std::string print(const Program& program);

/// Merges equal computations, and drops those that nothing with an effect needs.
Program simplify(const Program& program);

/// Drops the instructions that nothing with an effect needs, at either stage.
Program drop_unused(const Program& program);

/// Rewrites reductions to the largest or smallest float as reductions of integers.
Program lower_float_extrema(const Program& body);

/// Sets the immediate of a `kRoundToBfloat16` to 1 where its operand, if it is a NaN, is also one
/// of bfloat16. A back end may then round it like any number.
Program mark_short_nans(const Program& body);

/// Rewrites each `kShuffle` as a store and a load of workgroup memory, between barriers.
Program lower_shuffles(const Program& program);

/// Makes a scheduled program load its scalars from a buffer that holds all its arguments. Argument
/// number `words_argument` points to that buffer.
Program spill_arguments(const Program& program, std::size_t words_argument);

}  // namespace frit::ir
