#include "ir/schedule/gpu/team.hpp"

#include <algorithm>
#include <numeric>

#include "ir/core/threads.hpp"
#include "ir/schedule/loops.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {

Id emit_halving(Builder& builder, const Instruction& reduction, std::vector<Id> values) {
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i)
      values[i] = emit_combine(builder, reduction, values[i], values[i + half]);
  }
  return values[0];
}

Team::Team(Builder& builder, const Space& space, const GpuMapping& mapping, const GpuTarget& target)
    : builder_(builder),
      space_(space),
      mapping_(mapping),
      exchanges_(target.exchanges),
      side_by_side_(!lanes_run_along_rows(space)),
      thread_(builder.emit(Op::kThread)) {
  const auto [high, low] =
      emit_split(builder, thread_, side_by_side_ ? kGroupSize / mapping.team : mapping.team);
  number_ = side_by_side_ ? low : high;
  member_ = side_by_side_ ? high : low;
}

// Only floats need the reduction's lanes. A team smaller than a warp has several of those in each
// thread.
int Team::cells(const Instruction& reduction) const {
  if (!is_floating(reduction.type)) return rows();
  if (stages_terms(space_, mapping_, reduction.type)) return mapping_.elements_per_thread();
  return std::min(kReduceLanes / mapping_.team * rows(), mapping_.elements_per_thread());
}

Id Team::cell_of(const Instruction& reduction, Id slot) {
  const int count = cells(reduction);
  return count == mapping_.elements_per_thread() ? slot : emit_split(builder_, slot, count)[1];
}

Id Team::fold(const Instruction& reduction, Id cells_array) {
  const Id results = emit_array(builder_, Op::kPrivateArray, reduction.type, rows());
  const auto give = [&](Id result) {
    builder_.emit(Op::kStore, {results, builder_.position(0), result});
  };
  if (side_by_side_) {
    fold_side_by_side(reduction, cells_array, results);
  } else if (mapping_.team > kReduceLanes || stages_terms(space_, mapping_, reduction.type)) {
    give(fold_staged(reduction, cells_array));
  } else {
    // A lane's number is made of a load's, a thread's and an element's, and folds go top down.
    const int width = std::min(mapping_.width, cells(reduction));
    std::vector<Id> values;
    for (int i = 0; i < width; ++i) {
      values.push_back(
          fold_among(mapping_.team, reduction, fold_own(reduction, cells_array, i, width)));
    }
    give(emit_halving(builder_, reduction, values));
  }
  return results;
}

/// Workgroup memory for that type, which no thread is still reading.
Id Team::staging(DType type) {
  const auto [entry, is_new] = staging_.try_emplace(type);
  if (is_new) {
    entry->second =
        emit_array(builder_, Op::kSharedArray, type, staged_values(space_, mapping_, type));
  } else {
    builder_.emit(Op::kBarrier);
  }
  return entry->second;
}

/// Folds those of this thread's cells that lie `step` apart.
Id Team::fold_own(const Instruction& reduction, Id cells_array, int first, int step) {
  std::vector<Id> values;
  for (int cell = first; cell < cells(reduction); cell += step)
    values.push_back(builder_.emit(Op::kLoad, {cells_array, builder_.position(cell)}));
  return emit_halving(builder_, reduction, values);
}

/// Puts all cells into workgroup memory, team after team, and in the order of their elements.
Id Team::stage(const Instruction& reduction, Id cells_array) {
  const Id shared = staging(reduction.type);
  const int count = cells(reduction), width = std::min(mapping_.width, count);
  const Id own = emit_ahead(builder_, emit_ahead(builder_, builder_.position(0), member_, width),
                            number_, std::int64_t{mapping_.team} * count);
  emit_repeat(builder_, count / width, [&](Id load) {
    const Id terms = emit_array(builder_, Op::kPrivateArray, reduction.type, width);
    emit_repeat(builder_, width, [&](Id i) {
      builder_.emit(
          Op::kStore,
          {terms, i,
           builder_.emit(Op::kLoad, {cells_array, emit_ahead(builder_, i, load, width)})});
    });
    builder_.emit(
        Op::kStoreWide,
        {shared, emit_ahead(builder_, own, load, std::int64_t{mapping_.team} * width), terms});
  });
  builder_.emit(Op::kBarrier);
  return shared;
}

/// One of the team's warps adds up the lanes of each block, and all of its warps get the sums.
Id Team::fold_staged(const Instruction& reduction, Id cells_array) {
  const Id shared = stage(reduction, cells_array);
  const int count = mapping_.team * cells(reduction);
  const int length = std::min(count, kReduceBlock), blocks = count / length;
  const auto [block, lane] = emit_split(builder_, member_, kReduceLanes);
  const Id first_of_lane = emit_ahead(builder_, lane, number_, count);
  const auto add_up = [&](Id first) {
    const int at_once = std::gcd(length / kReduceLanes, 16);
    const Id sum = builder_.emit(Op::kVariable, {emit_identity(builder_, reduction)});
    emit_for(builder_, builder_.position(0), builder_.position(length),
             std::int64_t{at_once} * kReduceLanes, [&](Id done) {
               emit_repeat(builder_, at_once, [&](Id i) {
                 const Id term = builder_.emit(
                     Op::kLoad,
                     {shared, emit_ahead(builder_, builder_.add(first, done), i, kReduceLanes)});
                 const Id before = builder_.emit(Op::kRead, {sum});
                 builder_.emit(Op::kWrite, {sum, emit_combine(builder_, reduction, before, term)});
               });
             });
    return builder_.emit(Op::kRead, {sum});
  };
  if (mapping_.team == kReduceLanes)
    return fold_among(kReduceLanes, reduction, add_up(first_of_lane));
  emit_if(builder_, builder_.emit(Op::kLess, {block, builder_.position(blocks)}), [&, own = block] {
    const Id first = emit_ahead(builder_, first_of_lane, own, length);
    builder_.emit(Op::kStore, {shared, first, add_up(first)});
  });
  builder_.emit(Op::kBarrier);
  std::vector<Id> sums;
  for (int i = 0; i < blocks; ++i) {
    sums.push_back(builder_.emit(
        Op::kLoad, {shared, emit_ahead(builder_, first_of_lane, builder_.position(i), length)}));
  }
  for (Id& sum : sums) sum = fold_among(kReduceLanes, reduction, sum);
  return emit_halving(builder_, reduction, sums);
}

/// The team's rows are dealt out among its threads, which then pass their results round.
void Team::fold_side_by_side(const Instruction& reduction, Id cells_array, Id results) {
  const int count = rows();
  const auto for_each_row = [&](const auto& body) {
    for (int row = 0; row < count; ++row) body(row, builder_.position(row));
  };
  for_each_row([&](int row, Id at) {
    builder_.emit(Op::kStore, {results, at, fold_own(reduction, cells_array, row, count)});
  });
  if (mapping_.team == 1) return;
  const Id shared = staging(reduction.type);
  builder_.emit(Op::kStoreWide,
                {shared, emit_ahead(builder_, builder_.position(0), thread_, count), results});
  builder_.emit(Op::kBarrier);
  const Id first = emit_ahead(builder_, builder_.position(0), number_, count);
  const Id own = builder_.add(first, emit_split(builder_, member_, count)[1]);
  emit_if(builder_, builder_.emit(Op::kLess, {member_, builder_.position(count)}), [&] {
    const std::int64_t step = std::int64_t{kGroupSize} / mapping_.team * count;
    builder_.emit(Op::kStore,
                  {shared, own, fold_shared(reduction, shared, own, mapping_.team, step)});
  });
  builder_.emit(Op::kBarrier);
  for_each_row([&](int, Id at) {
    builder_.emit(Op::kStore,
                  {results, at, builder_.emit(Op::kLoad, {shared, builder_.add(first, at)})});
  });
}

/// Folds the values of `size` neighbouring threads, and gives each of them the result.
Id Team::fold_among(int size, const Instruction& reduction, Id value) {
  if (exchanges_) {
    for (auto half = static_cast<std::uint64_t>(size / 2); half > 0; half /= 2)
      value = emit_combine(builder_, reduction, value, builder_.emit(Op::kExchange, {value}, half));
    return value;
  }
  const Id shared = staging(reduction.type);
  builder_.emit(Op::kStore, {shared, thread_, value});
  builder_.emit(Op::kBarrier);
  const Id first = builder_.subtract(thread_, emit_split(builder_, thread_, size)[1]);
  return fold_shared(reduction, shared, first, size, 1);
}

Id Team::fold_shared(const Instruction& reduction, Id shared, Id first, int count,
                     std::int64_t step) {
  std::vector<Id> values;
  for (int i = 0; i < count; ++i) {
    values.push_back(
        builder_.emit(Op::kLoad, {shared, builder_.add(first, builder_.position(i * step))}));
  }
  return emit_halving(builder_, reduction, values);
}

}  // namespace frit::ir
