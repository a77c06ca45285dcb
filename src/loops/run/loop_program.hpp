#pragma once

// The program of one system: it loads its carries, runs a chunk of steps, and stores them.

#include <cstddef>

#include "ir/core/grid.hpp"
#include "loops/run/unrolled_step.hpp"

namespace frit::loops {

/// The numbers of its arguments, which follow the grid's extents.
struct LoopArguments {
  /// The index of the first step's slices, the number of steps, and the address of the status.
  std::size_t first_index, steps, status;
  /// The addresses of the inputs and of the outputs, and then the step's scalars. A carry that is
  /// in memory is changed in its output, and its input is not read.
  std::size_t inputs, outputs, scalars;

  LoopArguments(const Loop& loop, const Shape& grid)
      : first_index(grid.size()),
        steps(first_index + 1),
        status(steps + 1),
        inputs(status + 1),
        outputs(inputs + loop.body.parameters.size()),
        scalars(outputs + loop.body.results.size()) {}
};

// The status is int64 words that start as 0. The first becomes 1 if a while loop has not ended.
// Each check has two more: 1 if it has failed, and the index that it failed for.
inline constexpr std::size_t kUnfinishedWord = 0;
constexpr std::size_t word_of_check(std::size_t check) { return 1 + 2 * check; }

ir::GridKernel make_loop_program(const Loop& loop, const UnrolledStep& step);

}  // namespace frit::loops
