#pragma once

// A long row is reduced block by block, and the blocks' results wait in the device's memory.

#include <array>
#include <map>

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {

class BlockScheduler : protected ThreadScheduler {
 public:
  BlockScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program) {}

  /// The step in which a few threads take a row, and fold its blocks' results where they lie.
  void fold_blocks(const Pass& pass);

 protected:
  /// Has the emitter take finished reductions from memory, for the row that `row()` gives.
  void find_block_results(const std::function<Id()>& row);
  void store_block_result(Id reduction, Id block, Id value);
  void store_if(Id condition, const std::vector<Id>& outputs);

 private:
  Id place_of(Id reduction, Id block);
  Id load_block_result(Id reduction, Id block);
  void fold_every(Id reduction, Id first, Id step, Id count);

  std::function<Id()> row_;
  /// A buffer, and the position there of the first row's first block.
  std::map<Id, std::array<Id, 2>> block_results_;
};

}  // namespace frit::ir
