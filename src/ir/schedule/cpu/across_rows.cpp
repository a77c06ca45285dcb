// The CPU's loop nest for reductions whose rows lie side by side, a tile of rows at a time.

#include "ir/schedule/cpu/nest.hpp"

namespace frit::ir {
namespace {

/// For a cheap body, the elements added between the load and the store of a partial result.
constexpr std::int64_t kRun = 4;
constexpr int kMostCostInRuns = 12;
/// Prefetching only slows down inputs that are small enough to be in cache already.
constexpr std::int64_t kMostCachedElements = std::int64_t{1} << 19;

class AcrossRows : CpuNest {
 public:
  AcrossRows(const Kernel& kernel, CpuProgram& result) : CpuNest(kernel, result) {}

  void walk_across_rows() {
    // Narrow tiles get a small pitch, or their arrays would map to the same few cache sets.
    tile_pitch_ = builder_.emit(
        Op::kMin,
        {builder_.position(kRowTile),
         builder_.emit(Op::kAnd, {builder_.add(kept_extents_.back(), builder_.position(15)),
                                  builder_.position(-16)})});
    is_large_ = builder_.emit(
        Op::kLess, {builder_.position(kMostCachedElements), builder_.multiply(rows_, length_)});
    results_pitch_ = builder_.emit(Op::kSelect, {all_steps_, builder_.position(kRowTile), rows_});
    for_row_segments(kRowTile, [&](const Segment& tile) {
      results_at_ = builder_.emit(Op::kSelect, {all_steps_, zero_, tile.position});
      int number = 0;
      for (const Pass& pass : passes_) {
        step(number++, [&] { pass_across_rows(pass, tile); });
        if (pass.needs_finishing()) step(number++, [&] { finish_across_rows(pass, tile); });
      }
      end_steps();
    });
  }

 private:
  /// The per-row values that a pass computes once and reloads at each element.
  std::vector<Id> per_row_values(const Pass& pass) const {
    const PerInstruction<bool> needed = emitter_.needed(pass.roots);
    // A pair has no value to keep, though its members may.
    const auto per_row = [&](Id id) {
      return body_[id].op != Op::kPair && (emitter_.dependence(id).axes & reduced_axes()) == 0;
    };
    std::vector<Id> values;
    for (Id id = 0; id < body_.size(); ++id) {
      if (!needed[id] || per_row(id)) continue;
      for (const Id operand : operands_of(body_[id])) {
        const bool computed =
            traits(body_[operand].op).operands > 0 && !is_reduction(body_[operand].op);
        if (needed[operand] && computed && per_row(operand) &&
            has_axis(emitter_.dependence(operand).axes, space_.lane_axis) &&
            std::ranges::count(values, operand) == 0) {
          values.push_back(operand);
        }
      }
    }
    return values;
  }

  void pass_across_rows(const Pass& pass, const Segment& tile) {
    const std::vector<Id> values = per_row_values(pass);
    if (!values.empty()) {
      std::vector<Id> buffers;
      for (const Id id : values) buffers.push_back(scratch(id, Size::kTile));
      for_lanes(tile, zero_, values, [&] {
        for (std::size_t i = 0; i < values.size(); ++i) keep(values[i], buffers[i]);
      });
    }
    PerInstruction<Id> sums(body_);
    for (const Id id : pass.reductions) sums[id] = scratch(id, Size::kTileLanes);
    for_blocks([&](Id block, Id begin, Id end) {
      block_across_rows(pass, tile, sums, block, begin, end);
    });
    for (const Id id : values) emitter_.supply(id, nullptr);
  }

  void prefetch_next(std::int64_t steps) {
    emit_if(builder_, is_large_, [&] { prefetch_inputs(steps); });
  }

  /// Adds all whole runs to one of the reduction's lanes, and returns the next element.
  Id runs_across_rows(const Pass& pass, const Segment& tile, const PerInstruction<Id>& sums,
                      Id lane, Id first, Id end) {
    if (space_.interleaved_rows || space_.reduced_rank > 1 || !pass.outputs.empty() ||
        pass.reductions.empty() || cost_of(body_) > kMostCostInRuns)
      return first;
    const Id span = builder_.position(kRun * kReduceLanes);
    const Id room =
        builder_.add(builder_.subtract(end, first), builder_.position(kReduceLanes - 1));
    const Id after =
        builder_.add(first, builder_.multiply(builder_.emit(Op::kDivide, {room, span}), span));

    emit_for(builder_, first, after, kRun * kReduceLanes, [&](Id element) {
      const Id is_first = builder_.emit(Op::kEqual, {element, first});
      for_lanes(tile, zero_, {}, [&] {
        const Id at = builder_.add(builder_.multiply(lane, tile_pitch_), scratch_at_);
        PerInstruction<Id> partial(body_);
        for (const Id id : pass.reductions)
          partial[id] =
              builder_.emit(Op::kSelect, {is_first, identity(id), load_lanes(sums[id], at)});
        for (std::int64_t i = 0; i < kRun; ++i) {
          const BodyEmitter::Scope scope(emitter_);
          emitter_.move_to(space_.kept_rank,
                           {builder_.add(element, builder_.position(i * kReduceLanes))});
          prefetch_next(kRun * kReduceLanes);
          for (const Id id : pass.reductions) partial[id] = emitter_.add_element(id, partial[id]);
        }
        for (const Id id : pass.reductions) store_lanes(sums[id], at, partial[id]);
      });
    });
    return after;
  }

  /// Each of the reduction's lanes is an array with a value per row of the tile. They are filled
  /// one after the other, so that the current one stays in L1. For interleaved rows, the arrays are
  /// laid out like the elements, so one lane loop fills them all.
  void block_across_rows(const Pass& pass, const Segment& tile, const PerInstruction<Id>& sums,
                         Id block, Id begin, Id end) {
    const std::int64_t interleave = pass.reductions.empty() ? 1 : kReduceLanes;
    const Id lanes =
        builder_.emit(Op::kMin, {builder_.subtract(end, begin), builder_.position(interleave)});
    const bool at_once = space_.interleaved_rows;
    const Id tile_size = at_once ? rows_ : tile_pitch_;
    emit_for(builder_, zero_, lanes, at_once ? interleave : 1, [&](Id lane) {
      const Id first = builder_.add(begin, lane);
      const Id rest = runs_across_rows(pass, tile, sums, lane, first, end);
      emit_for(builder_, rest, end, interleave, [&](Id element) {
        emitter_.move_to(space_.kept_rank, emit_unravel(builder_, element, reduced_extents_));
        const Id is_first = builder_.emit(Op::kEqual, {element, first});
        Segment span = tile;
        if (at_once)
          span.end = builder_.multiply(
              rows_, builder_.emit(Op::kMin, {lanes, builder_.subtract(end, element)}));
        for_lanes(span, zero_, pass.roots, [&] {
          at_once ? prefetch(pass) : prefetch_next(2 * interleave);
          const Id at = builder_.add(builder_.multiply(lane, tile_size), scratch_at_);
          emitter_.hoist(pass.roots, 0);
          for (const Id id : pass.reductions) {
            const Id sum =
                builder_.emit(Op::kSelect, {is_first, identity(id), load_lanes(sums[id], at)});
            store_lanes(sums[id], at, emitter_.add_element(id, sum));
          }
          emitter_.store_all(pass.outputs, streaming_);
        });
      });
    });
    if (pass.reductions.empty()) return;
    if (interleave > 1) fold_across_rows(pass, tile, sums, zero_, tile_size, lanes);
    const Id target = builder_.add(results_at_, builder_.multiply(block, results_pitch_));
    for_lanes(tile, zero_, {}, [&] {
      for (const Id id : pass.reductions) {
        store_lanes(block_results_[id], builder_.add(target, scratch_at_),
                    load_lanes(sums[id], scratch_at_));
      }
    });
  }

  /// Folds `count` arrays that lie `pitch` apart from `origin` on, into the first.
  void fold_across_rows(const Pass& pass, const Segment& tile, const PerInstruction<Id>& buffers,
                        Id origin, Id pitch, Id count) {
    emit_fold(builder_, count, [&](Id i, Id j) {
      const Id distance = builder_.multiply(builder_.subtract(j, i), pitch);
      for_lanes(tile, builder_.add(origin, builder_.multiply(i, pitch)), {}, [&] {
        for (const Id id : pass.reductions) {
          const Id a = load_lanes(buffers[id], scratch_at_);
          const Id b = load_lanes(buffers[id], builder_.add(scratch_at_, distance));
          store_lanes(buffers[id], scratch_at_, combine(id, a, b));
        }
      });
    });
  }

  void finish_across_rows(const Pass& pass, const Segment& tile) {
    fold_across_rows(pass, tile, block_results_, results_at_, results_pitch_, blocks_);
    if (pass.row_outputs.empty()) return;
    for_lanes(tile, zero_, pass.row_outputs, [&] { emitter_.store_all(pass.row_outputs); });
  }

  Id results_pitch_ = kNone, tile_pitch_ = kNone, is_large_ = kNone;
};

}  // namespace

void schedule_across_rows(const Kernel& kernel, CpuProgram& result) {
  AcrossRows(kernel, result).walk_across_rows();
}

}  // namespace frit::ir
