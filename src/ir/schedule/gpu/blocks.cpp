#include "ir/schedule/gpu/blocks.hpp"

#include "ir/schedule/gpu/team.hpp"

namespace frit::ir {

void BlockScheduler::fold_blocks(const Pass& pass) {
  const Id folders = argument(GpuArgument::kFolders), rows = argument(GpuArgument::kRows);
  const std::vector<Id> task =
      emit_unravel(builder_, emit_thread_in_grid(builder_), std::array{kNone, folders});
  const Id row = task[0], member = task[1];
  const Id has_row = is_below(row, rows);
  move_to_row(row);
  find_block_results([row] { return row; });
  emit_fold_levels(builder_, argument(GpuArgument::kBlocks), kFoldedAtOnce, [&](Id from, Id to) {
    emit_if(builder_, has_row, [&] {
      emit_while_below(builder_, member, to, [&](Id first) {
        for (const Id id : pass.reductions) fold_every(id, first, to, from);
        return builder_.add(first, folders);
      });
    });
    builder_.emit(Op::kBarrier);
  });
  store_if(both(has_row, builder_.emit(Op::kEqual, {member, builder_.position(0)})),
           pass.row_outputs);
}

// Each reduction has a 64-bit word for every row and block; a narrower type is packed at the start.
// Once the reduction is finished, a row's value is in its first block.
void BlockScheduler::find_block_results(const std::function<Id()>& row) {
  row_ = row;
  const Id words = builder_.multiply(argument(GpuArgument::kRows), argument(GpuArgument::kBlocks));
  std::size_t earlier = 0;
  for (Id id = 0; id < body_.size(); ++id) {
    if (!is_reduction(body_[id].op)) continue;
    const DType type = body_[id].type;
    const auto skipped = static_cast<std::int64_t>(earlier++ * sizeof(Bits) / size_of(type));
    block_results_[id] = {buffer(GpuArgument::kBlockResults, type),
                          builder_.multiply(words, builder_.position(skipped))};
    emitter_.supply(id, [this, id] { return load_block_result(id, builder_.position(0)); });
  }
}

Id BlockScheduler::place_of(Id reduction, Id block) {
  const Id in_all_rows =
      builder_.add(builder_.multiply(row_(), argument(GpuArgument::kBlocks)), block);
  return builder_.add(block_results_.at(reduction)[1], in_all_rows);
}

Id BlockScheduler::load_block_result(Id reduction, Id block) {
  return load(block_results_.at(reduction)[0], place_of(reduction, block));
}

void BlockScheduler::store_block_result(Id reduction, Id block, Id value) {
  store(block_results_.at(reduction)[0], place_of(reduction, block), value);
}

void BlockScheduler::store_if(Id condition, const std::vector<Id>& outputs) {
  if (outputs.empty()) return;
  emit_if(builder_, condition, [&] {
    const BodyEmitter::Scope scope(emitter_);
    emitter_.store_all(outputs);
  });
}

/// Folds the results that lie `step` apart, from `first` up to `count`, into the first.
void BlockScheduler::fold_every(Id reduction, Id first, Id step, Id count) {
  const Id start = place_of(reduction, builder_.position(0));
  std::vector<Id> values;
  for (Id at = first; values.size() < kFoldedAtOnce; at = builder_.add(at, step)) {
    const Id value =
        load(block_results_.at(reduction)[0], builder_.add(start, emit_clamp(builder_, at, count)));
    values.push_back(builder_.emit(
        Op::kSelect, {is_below(at, count), value, emit_identity(builder_, body_[reduction])}));
  }
  store_block_result(reduction, first, emit_halving(builder_, body_[reduction], values));
}

}  // namespace frit::ir
