// There are four loop nests: element-wise, in order, lanes along a row (along_rows.cpp), and lanes
// across rows (across_rows.cpp). The last two add in the same order.

#include "ir/schedule/cpu/schedule.hpp"

#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/schedule/cpu/nest.hpp"

namespace frit::ir {
namespace {

/// So many scans at once hide an addition's latency.
constexpr int kChains = 4;

class CpuScheduler : CpuNest {
 public:
  CpuScheduler(const Kernel& kernel, CpuProgram& result) : CpuNest(kernel, result) {}

  void run() { space_.reduced_rank == 0 ? walk_elements() : walk_in_order(); }

 private:
  void walk_elements() {
    const Pass& pass = passes_[0];
    result_.steps = 0;
    // What follows a short row in memory need not be the next row, as in a tile of a larger array.
    const Id rows_ahead =
        space_.kept_rank == 1
            ? kNone
            : builder_.emit(Op::kDivide, {builder_.position(kPrefetchBytes / sizeof(float)),
                                          kept_extents_.back()});
    for_row_segments(0, [&](const Segment& segment) {
      for_lanes(segment, zero_, pass.roots, [&] {
        prefetch_ahead(pass, rows_ahead);
        emitter_.store_all(pass.outputs, streaming_);
      });
    });
  }

  /// Only rows are independent. Unless they lie side by side, scalar code is the fastest.
  void walk_in_order() {
    const Pass& pass = passes_[0];
    const auto emit_point = [&] { emitter_.store_all(pass.outputs); };
    result_.steps = 0;
    if (along_rows() && std::ranges::count(body_.instructions, Op::kPrevious, &Instruction::op) > 0)
      return for_row_segments(kChains, [&](const Segment& tile) { scan_tile(tile); });
    for_row_segments(along_rows() ? 1 : kRowTile, [&](const Segment& tile) {
      if (along_rows()) {
        emitter_.hoist(pass.roots, reduced_axes());
        return emitter_.for_each_in_order(emit_point);
      }
      emit_for(builder_, zero_, length_, 1, [&](Id element) {
        const Id next = next_distance(pass.outputs[0], element);
        emitter_.move_to(space_.kept_rank, {element});
        for_lanes(tile, zero_, pass.roots, [&] {
          if (next != kNone) {
            emitter_.prefetch_target(pass.outputs[0], next);
            prefetch_inputs(space_.kept_rank, one_);
          }
          emit_point();
        });
      });
    });
  }

  /// Each step of a scan waits for the one before, so a full tile's rows take turns.
  void scan_tile(const Segment& tile) {
    const Id first = tile.index.back();
    const Id is_full =
        builder_.emit(Op::kEqual, {builder_.subtract(tile.end, first), builder_.position(kChains)});
    emit_if(builder_, is_full, [&] { scan_rows(first, kChains); });
    emit_for(builder_, builder_.emit(Op::kSelect, {is_full, tile.end, first}), tile.end, 1,
             [&](Id row) { scan_rows(row, 1); });
  }

  /// Each row has variables of its own, which it copies to the emitter's for its turn.
  void scan_rows(Id first, int count) {
    const BodyEmitter::Carried shared = emitter_.carry_results();
    std::vector<BodyEmitter::Carried> rows(count, shared);
    for (BodyEmitter::Carried& own : rows) {
      for (auto& [variable, result] : own)
        variable = builder_.emit(Op::kVariable, {builder_.emit(Op::kRead, {variable})});
    }
    emit_for(builder_, zero_, length_, 1, [&](Id element) {
      for (int row = 0; row < count; ++row) {
        const BodyEmitter::Scope scope(emitter_);
        emitter_.move_to(space_.kept_rank - 1,
                         {builder_.add(first, builder_.position(row)), element});
        for (std::size_t i = 0; i < shared.size(); ++i)
          builder_.emit(Op::kWrite,
                        {shared[i].first, builder_.emit(Op::kRead, {rows[row][i].first})});
        emitter_.store_all(passes_[0].outputs);
        emitter_.pass_on(rows[row]);
      }
    });
  }

  /// For a scatter of whole rows, the distance that the next iteration writes to.
  Id next_distance(Id output, Id element) {
    const Id distance = body_[output].operands[1];
    if (body_[output].op != Op::kScatter ||
        has_axis(emitter_.dependence(distance).axes, space_.lane_axis))
      return kNone;
    const BodyEmitter::Scope scope(emitter_);
    emitter_.move_to(
        space_.kept_rank,
        {builder_.emit(Op::kMin, {builder_.add(element, one_), builder_.subtract(length_, one_)})});
    return emitter_.value(distance);
  }
};

}  // namespace

CpuProgram schedule_for_cpu(const Kernel& kernel) {
  const Kernel lowered{kernel.space, simplify(mark_short_nans(lower_float_extrema(kernel.body)))};
  CpuProgram result;
  result.program.tables = lowered.body.tables;
  const Space& space = kernel.space;
  if (space.reduced_rank == 0 || kernel.runs_in_order()) {
    CpuScheduler(lowered, result).run();
  } else if (space.lane_axis < space.kept_rank) {
    schedule_across_rows(lowered, result);
  } else {
    schedule_along_rows(lowered, result);
  }
  result.program = drop_unused(result.program);
  verify(result.program, Stage::kLanes);
  return result;
}

}  // namespace frit::ir
