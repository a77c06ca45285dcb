// The CPU's loop nest for reductions whose rows are consecutive. A pass cannot begin before the one
// before it is folded, and on a short row that wait takes longer than the work. So a tile of such
// rows goes through each pass together, and the processor overlaps one row's wait with the next.

#include "ir/schedule/cpu/nest.hpp"

namespace frit::ir {
namespace {

class AlongRows : CpuNest {
 public:
  AlongRows(const Kernel& kernel, CpuProgram& result)
      : CpuNest(kernel, result), row_scratch_(kernel.body, kNone) {}

  void walk_along_rows() {
    for (const Pass& pass : passes_) {
      for (const Id id : pass.worth_keeping) {
        if (!space_.long_rows) row_scratch_[id] = scratch(id, Size::kRow);
      }
    }
    row_pitch_ = round_up_to_line(length_);
    tile_rows_ = builder_.emit(
        Op::kMax,
        {one_, builder_.emit(Op::kDivide, {builder_.position(kTileElements), row_pitch_})});
    const Id results_pitch = builder_.emit(Op::kSelect, {all_steps_, zero_, blocks_});
    for_row_segments(0, [&](const Segment& rows) {
      emit_while_below(builder_, rows.index.back(), rows.end, [&](Id first) {
        const Id position =
            builder_.add(rows.position, builder_.subtract(first, rows.index.back()));
        tile_ = {.first = first,
                 .end = builder_.emit(Op::kMin, {builder_.add(first, tile_rows_), rows.end}),
                 .results_at = builder_.multiply(position, results_pitch)};
        int number = 0;
        for (const Pass& pass : passes_) {
          step(number++, [&] { pass_along_rows(pass); });
          if (pass.needs_finishing()) step(number++, [&] { finish_along_rows(pass); });
        }
        end_steps();
        return tile_.end;
      });
    });
    if (std::ranges::count(result_.scratch, Size::kRow, &Scratch::size) > 0) result_.steps = 0;
  }

 private:
  /// A tile has several rows only if each is one block, so their results are neighbours.
  void for_rows(const std::function<void()>& body) {
    emit_for(builder_, tile_.first, tile_.end, 1, [&](Id row) {
      const BodyEmitter::Scope scope(emitter_);
      emitter_.move_to(space_.kept_rank - 1, {row});
      row_in_tile_ = builder_.subtract(row, tile_.first);
      results_at_ = builder_.add(tile_.results_at, row_in_tile_);
      body();
    });
  }

  void pass_along_rows(const Pass& pass) {
    const std::vector<Id> values = per_row_values(pass);
    if (!values.empty()) keep_per_row(values);
    for_blocks([&](Id block, Id begin, Id end) {
      for_rows([&] { block_along_row(pass, block, begin, end); });
    });
    for (const Id id : values) emitter_.supply(id, nullptr);
  }

  /// In a loop of their own, their divisions and roots hold up no element's work.
  void keep_per_row(const std::vector<Id>& values) {
    PerInstruction<Id> buffers(body_);
    for (const Id id : values) buffers[id] = scratch(id, Size::kTile);
    for_rows([&] {
      for (const Id id : values)
        builder_.emit(Op::kStore, {buffers[id], row_in_tile_, emitter_.value(id)});
    });
    for (const Id id : values) {
      emitter_.supply(id, [this, buffer = buffers[id]] {
        return builder_.emit(Op::kLoad, {buffer, row_in_tile_});
      });
    }
  }

  void block_along_row(const Pass& pass, Id block, Id begin, Id end) {
    emitter_.hoist(pass.roots, reduced_axes());
    PerInstruction<Id> accumulators(body_);
    for (const Id id : pass.reductions)
      accumulators[id] = builder_.emit(Op::kAccumulator, {identity(id)}, body_[id].immediate);
    const Id row_at = builder_.multiply(row_in_tile_, row_pitch_);
    emit_for_segments(builder_, reduced_extents_, begin, end, 0, [&](const Segment& segment) {
      emitter_.move_to(space_.kept_rank, segment.index);
      for_lanes(segment, builder_.add(row_at, segment.position), pass.roots, [&] {
        prefetch(pass);
        emitter_.hoist(pass.roots, 0);
        for (const Id id : pass.reductions) {
          builder_.emit(Op::kAccumulate, {accumulators[id], emitter_.value(body_[id].operands[0])},
                        space_.reduced_rank > 1 ? 1 : 0);
        }
        for (const Id id : pass.worth_keeping) {
          if (row_scratch_[id] != kNone) keep(id, row_scratch_[id]);
        }
        emitter_.store_all(pass.outputs, streaming_);
      });
    });
    for (const Id id : pass.reductions) {
      builder_.emit(Op::kStore, {block_results_[id], builder_.add(results_at_, block),
                                 builder_.emit(Op::kFold, {accumulators[id]})});
    }
  }

  /// The first pass prefetches its own inputs. Later passes find their rows in cache and leave the
  /// memory bus idle, so the second prefetches the next tile.
  void prefetch(const Pass& pass) {
    const std::ptrdiff_t number = &pass - passes_.data();
    if (number == 0) prefetch_ahead(pass);
    if (number == 1 && !space_.long_rows) prefetch_inputs(space_.kept_rank - 1, tile_rows_);
  }

  void finish_along_rows(const Pass& pass) {
    emit_fold(builder_, blocks_, [&](Id i, Id j) {
      for (const Id id : pass.reductions) {
        const Id buffer = block_results_[id];
        const Id target = builder_.add(tile_.results_at, i);
        const Id a = builder_.emit(Op::kLoad, {buffer, target});
        const Id b = builder_.emit(Op::kLoad, {buffer, builder_.add(tile_.results_at, j)});
        builder_.emit(Op::kStore, {buffer, target, combine(id, a, b)});
      }
    });
    if (!pass.row_outputs.empty()) for_rows([&] { emitter_.store_all(pass.row_outputs); });
  }

  /// For each value, the scratch array that keeps it for later passes over its row, if any.
  PerInstruction<Id> row_scratch_;
  Id row_pitch_ = kNone, tile_rows_ = kNone, row_in_tile_ = kNone;
  /// Its rows along the last kept axis, and where the first one's block results are.
  struct {
    Id first = kNone, end = kNone, results_at = kNone;
  } tile_;
};

}  // namespace

void schedule_along_rows(const Kernel& kernel, CpuProgram& result) {
  AlongRows(kernel, result).walk_along_rows();
}

}  // namespace frit::ir
