// The CPU's loop nest for reductions whose rows lie side by side, a tile of rows at a time.

#include "ir/schedule/cpu/nest.hpp"

namespace frit::ir {
namespace {

/// The most elements that are added between the load and the store of a partial result. From
/// memory, longer runs would be too many streams at once.
constexpr std::int64_t kRun = 4, kCachedRun = 8;
/// Prefetching only slows down inputs that are small enough to be in cache already.
constexpr std::int64_t kMostCachedElements = std::int64_t{1} << 19;

class AcrossRows : CpuNest {
 public:
  AcrossRows(const Kernel& kernel, CpuProgram& result)
      : CpuNest(kernel, result), kept_(kernel.body, kNone) {
    if (!space_.interleaved_rows) find_worth_keeping(kernel, reduced_axes(), passes_);
    for (const Pass& pass : passes_) {
      for (const Id id : pass.worth_keeping) kept_[id] = scratch(id, Size::kKeptTile);
    }
  }

  void walk_across_rows() {
    // Narrow tiles get a small pitch, or their arrays would map to the same few cache sets.
    tile_pitch_ = builder_.emit(
        Op::kMin, {builder_.position(kRowTile), round_up_to_line(kept_extents_.back())});
    keeps_ = builder_.emit(
        Op::kLessEqual,
        {length_, builder_.emit(Op::kDivide, {builder_.position(kMostKept), tile_pitch_})});
    // In steps, another thread may run the later pass.
    keeps_ = builder_.emit(Op::kAnd, {keeps_, all_steps_});
    is_large_ = builder_.emit(
        Op::kLess, {builder_.position(kMostCachedElements), builder_.multiply(rows_, length_)});
    rereads_ = builder_.emit(Op::kAnd, {is_large_, builder_.emit(Op::kNot, {keeps_})});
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
  /// How many partial results a finished lane joins, and which lane follows it.
  struct Leaf {
    Id joins, next;
  };
  /// Some elements of one lane. If it `continues`, their sum starts from the stack's array `top`.
  /// It joins the arrays below that, down to `bottom`, and takes that one's place.
  struct Run {
    Id first, end, step, continues, top, bottom, prefetch_steps;
  };

  void pass_across_rows(const Pass& pass, const Segment& tile) {
    const std::vector<Id> values = per_row_values(pass);
    if (!values.empty()) {
      std::vector<Id> buffers;
      for (const Id id : values)
        buffers.push_back(scratch(id, space_.interleaved_rows ? Size::kTileLanes : Size::kTile));
      for_lanes(tile, zero_, values, [&] {
        for (std::size_t i = 0; i < values.size(); ++i) keep(values[i], buffers[i]);
      });
      if (space_.interleaved_rows) spread(tile, buffers);
    }
    PerInstruction<Id> sums(body_);
    for (const Id id : pass.reductions) sums[id] = scratch(id, Size::kTileLanes);
    for_blocks([&](Id block, Id begin, Id end) {
      if (space_.interleaved_rows) {
        walk_interleaved(pass, tile, sums, begin, end);
      } else if (pass.reductions.empty()) {
        write_block(pass, tile, begin, end);
      } else {
        sum_block(pass, tile, sums, begin, end);
      }
      if (pass.reductions.empty()) return;
      const Id target = builder_.add(results_at_, builder_.multiply(block, results_pitch_));
      for_lanes(tile, zero_, {}, [&] {
        for (const Id id : pass.reductions) {
          store_lanes(block_results_[id], builder_.add(target, scratch_at_),
                      load_lanes(sums[id], scratch_at_));
        }
      });
    });
    for (const Id id : values) forget(id);
  }

  void move_to(Id element) {
    emitter_.move_to(space_.kept_rank, emit_unravel(builder_, element, reduced_extents_));
  }

  /// Where the current lanes are in the array with that number, of those that hold a tile each.
  Id at_array(Id number) {
    return builder_.add(builder_.multiply(number, tile_pitch_), scratch_at_);
  }

  /// Computes what the pass needs at an element, and stores its outputs.
  void visit(const Pass& pass, Id element, Id prefetch_steps) {
    emit_if(builder_, &pass == passes_.data() ? is_large_ : rereads_,
            [&] { prefetch_inputs(space_.kept_rank, prefetch_steps); });
    reload(kept_for(pass), element);
    emitter_.hoist(pass.roots, 0);
    for (const Id id : pass.worth_keeping) {
      const Id value = emitter_.value(id);
      emit_if(builder_, keeps_, [&] { store_lanes(kept_[id], at_array(element), value); });
    }
    emitter_.store_all(pass.outputs, streaming_);
  }

  /// Whether they were kept depends on the rows' length, so there is also code to compute them.
  void reload(const std::vector<Id>& values, Id element) {
    if (values.empty()) return;
    PerInstruction<Id> variables(body_);
    for (const Id id : values)
      variables[id] = builder_.emit(Op::kVariable, {builder_.constant(body_[id].type, 0)}, 1);
    for (const bool kept : {true, false}) {
      emit_if(builder_, kept ? keeps_ : builder_.emit(Op::kNot, {keeps_}), [&] {
        const BodyEmitter::Scope scope(emitter_);
        for (const Id id : values) {
          const Id value = kept ? load_lanes(kept_[id], at_array(element)) : emitter_.value(id);
          builder_.emit(Op::kWrite, {variables[id], value});
        }
      });
    }
    for (const Id id : values) emitter_.define(id, builder_.emit(Op::kRead, {variables[id]}));
  }

  /// The values that the pass reloads, where earlier ones keep theirs.
  std::vector<Id> kept_for(const Pass& pass) const {
    PerInstruction<bool> is_kept(body_);
    for (const Pass* earlier = passes_.data(); earlier != &pass; ++earlier) {
      for (const Id id : earlier->worth_keeping) is_kept[id] = true;
    }
    PerInstruction<bool> known = is_kept;
    for (Id id = 0; id < body_.size(); ++id) {
      if ((emitter_.dependence(id).axes & reduced_axes()) == 0) known[id] = true;
    }
    const PerInstruction<bool> needed = find_needed(body_, pass.roots, known);
    std::vector<Id> values;
    for (Id id = 0; id < body_.size(); ++id) {
      if (needed[id] && is_kept[id]) values.push_back(id);
    }
    return values;
  }

  void write_block(const Pass& pass, const Segment& tile, Id begin, Id end) {
    emit_for(builder_, begin, end, 1, [&](Id element) {
      move_to(element);
      for_lanes(tile, zero_, pass.roots, [&] { visit(pass, element, builder_.position(2)); });
    });
  }

  /// The fewest lanes that give a block the same result as `kReduceLanes` do. Integers may be added
  /// in any order. If each lane has one element, adding two in a row is the fold's first level.
  Id lanes_for(const Pass& pass, Id count) {
    if (std::ranges::none_of(pass.reductions, [&](Id id) { return is_floating(body_[id].type); }))
      return one_;
    Id lanes = one_;
    for (std::int64_t more = 2; more <= kReduceLanes; more *= 2) {
      const Id wider = builder_.position(more);
      lanes = builder_.emit(Op::kSelect, {builder_.emit(Op::kLess, {wider, count}), wider, lanes});
    }
    return lanes;
  }

  /// A fold is a tree, whose leaves are the reduction's lanes. They are summed in the tree's order,
  /// 0, 16, 8, 24, 4 and so on, and each then joins the subtrees that it completes. So a stack of a
  /// few arrays, each with a value per row of the tile, holds all the partial results.
  void sum_block(const Pass& pass, const Segment& tile, const PerInstruction<Id>& stack, Id begin,
                 Id end) {
    const Id lanes = lanes_for(pass, builder_.subtract(end, begin));
    const Id run = builder_.emit(
        Op::kSelect, {is_large_, builder_.position(kRun), builder_.position(kCachedRun)});
    const Id span = space_.reduced_rank == 1 ? builder_.multiply(lanes, run) : lanes;
    const Id is_one_run = builder_.emit(Op::kLessEqual, {builder_.subtract(end, begin), span});
    const Id finished = builder_.emit(Op::kVariable, {zero_});
    const Id height = builder_.emit(Op::kVariable, {zero_});
    emit_while_below(builder_, zero_, lanes, [&](Id lane) {
      const Leaf leaf = climb_from(lane, lanes);
      const Id start = builder_.add(begin, lane), top = builder_.emit(Op::kRead, {height});
      const Id bottom = builder_.subtract(top, leaf.joins);
      // After a lane's only run comes another tile's data, which is fetched faster in memory's
      // order.
      const Id rank = builder_.emit(Op::kRead, {finished});
      const Id ahead = builder_.add(
          builder_.position(kRun * kReduceLanes),
          builder_.emit(Op::kSelect, {is_one_run, builder_.subtract(rank, lane), zero_}));
      emit_while_below(builder_, start, end, [&](Id first) {
        const Id after = builder_.add(first, span);
        const Id is_last = builder_.emit(Op::kLessEqual, {end, after});
        add_run(pass, tile, stack,
                {.first = first,
                 .end = builder_.emit(Op::kMin, {after, end}),
                 .step = lanes,
                 .continues = builder_.emit(Op::kNotEqual, {first, start}),
                 .top = top,
                 .bottom = builder_.emit(Op::kSelect, {is_last, bottom, top}),
                 .prefetch_steps = ahead});
        return after;
      });
      builder_.emit(Op::kWrite, {height, builder_.add(bottom, one_)});
      builder_.emit(Op::kWrite, {finished, builder_.add(rank, one_)});
      return leaf.next;
    });
  }

  /// Counts up from `lane` with its bits reversed. Each carry is a subtree that it completes.
  Leaf climb_from(Id lane, Id lanes) {
    const Id joins = builder_.emit(Op::kVariable, {zero_});
    const Id bits = builder_.emit(Op::kVariable, {builder_.emit(Op::kShiftRight, {lanes, one_})});
    builder_.emit(Op::kLoop);
    const Id carry = builder_.emit(Op::kRead, {bits});
    builder_.emit(Op::kBreakIf,
                  {builder_.emit(Op::kEqual, {builder_.emit(Op::kAnd, {lane, carry}), zero_})});
    builder_.emit(Op::kWrite, {joins, builder_.add(builder_.emit(Op::kRead, {joins}), one_)});
    builder_.emit(Op::kWrite, {bits, builder_.emit(Op::kShiftRight, {carry, one_})});
    builder_.emit(Op::kEnd);
    const Id bit = builder_.emit(Op::kRead, {bits});
    const Id next =
        builder_.add(builder_.emit(Op::kAnd, {lane, builder_.subtract(bit, one_)}), bit);
    return {
        .joins = builder_.emit(Op::kRead, {joins}),
        .next = builder_.emit(Op::kSelect, {builder_.emit(Op::kEqual, {bit, zero_}), lanes, next})};
  }

  void add_run(const Pass& pass, const Segment& tile, const PerInstruction<Id>& stack,
               const Run& run) {
    const bool is_single = space_.reduced_rank > 1;  // Finding each index would take divisions.
    if (is_single) move_to(run.first);
    for_lanes(tile, zero_, is_single ? pass.roots : std::vector<Id>{}, [&] {
      PerInstruction<Id> partial(body_);
      for (const Id id : pass.reductions)
        partial[id] = builder_.emit(Op::kVariable, {identity(id)}, 1);
      const auto update = [&](const std::function<Id(Id, Id)>& next) {
        for (const Id id : pass.reductions)
          builder_.emit(Op::kWrite,
                        {partial[id], next(id, builder_.emit(Op::kRead, {partial[id]}))});
      };
      const auto add = [&](Id element) {
        const BodyEmitter::Scope scope(emitter_);
        if (!is_single) move_to(element);
        visit(pass, element, run.prefetch_steps);
        update([&](Id id, Id sum) { return emitter_.add_element(id, sum); });
        return builder_.add(element, run.step);
      };
      emit_if(builder_, run.continues,
              [&] { update([&](Id id, Id) { return load_lanes(stack[id], at_array(run.top)); }); });
      emitter_.hoist(pass.roots, reduced_axes());
      is_single ? add(run.first) : emit_while_below(builder_, run.first, run.end, add);
      emit_while_below(builder_, run.bottom, run.top, [&](Id i) {
        const Id level =
            builder_.subtract(builder_.add(run.bottom, run.top), builder_.add(i, one_));
        update([&](Id id, Id sum) {
          return combine(id, load_lanes(stack[id], at_array(level)), sum);
        });
        return builder_.add(i, one_);
      });
      for (const Id id : pass.reductions)
        store_lanes(stack[id], at_array(run.bottom), builder_.emit(Op::kRead, {partial[id]}));
    });
  }

  /// Repeats the arrays' values of each row, so that they lie as the rows' elements do.
  void spread(const Segment& tile, const std::vector<Id>& buffers) {
    emit_for(builder_, one_, builder_.position(kReduceLanes), 1, [&](Id copy) {
      const Id distance = builder_.multiply(copy, rows_);
      for_lanes(tile, zero_, {}, [&] {
        for (const Id buffer : buffers)
          store_lanes(buffer, builder_.add(scratch_at_, distance), load_lanes(buffer, scratch_at_));
      });
    });
  }

  /// Each of the reduction's lanes is an array with a value per row. The arrays are laid out like
  /// the elements, so one lane loop fills them all.
  void walk_interleaved(const Pass& pass, const Segment& tile, const PerInstruction<Id>& sums,
                        Id begin, Id end) {
    const Id lanes =
        builder_.emit(Op::kMin, {builder_.subtract(end, begin), builder_.position(kReduceLanes)});
    emit_for(builder_, begin, end, kReduceLanes, [&](Id element) {
      move_to(element);
      const Id is_first = builder_.emit(Op::kEqual, {element, begin});
      Segment span = tile;
      span.end = builder_.multiply(
          rows_, builder_.emit(Op::kMin, {lanes, builder_.subtract(end, element)}));
      for_lanes(span, zero_, pass.roots, [&] {
        prefetch_ahead(pass);
        emitter_.hoist(pass.roots, 0);
        for (const Id id : pass.reductions) {
          const Id sum = builder_.emit(Op::kSelect,
                                       {is_first, identity(id), load_lanes(sums[id], scratch_at_)});
          store_lanes(sums[id], scratch_at_, emitter_.add_element(id, sum));
        }
        emitter_.store_all(pass.outputs, streaming_);
      });
    });
    if (!pass.reductions.empty()) fold_across_rows(pass, tile, sums, zero_, rows_, lanes);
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

  Id results_pitch_ = kNone, tile_pitch_ = kNone, is_large_ = kNone, keeps_ = kNone,
     rereads_ = kNone;
  /// For each value, the scratch array that keeps it for later passes, if the rows are short.
  PerInstruction<Id> kept_;
};

}  // namespace

void schedule_across_rows(const Kernel& kernel, CpuProgram& result) {
  AcrossRows(kernel, result).walk_across_rows();
}

}  // namespace frit::ir
