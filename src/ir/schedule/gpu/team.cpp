#include "ir/schedule/gpu/team.hpp"

#include <algorithm>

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

Team::Team(Builder& builder, const GpuMapping& mapping, const GpuTarget& target, bool side_by_side)
    : builder_(builder),
      mapping_(mapping),
      exchanges_(target.exchanges && !side_by_side),
      side_by_side_(side_by_side),
      thread_(builder.emit(Op::kThread)) {
  const auto [high, low] =
      emit_split(builder, thread_, side_by_side ? kGroupSize / mapping.team : mapping.team);
  number_ = side_by_side ? low : high;
  member_ = side_by_side ? high : low;
}

// A team smaller than a warp has several of the reduction's lanes in each thread. In a larger one,
// a lane's consecutive elements are in different threads, so floats cannot be added yet.
int Team::cells(const Instruction& reduction) const {
  if (reduction.op == Op::kContract) return 1;
  if (mapping_.team > kReduceLanes) return staged_values(mapping_, reduction.type) / kGroupSize;
  return std::min(kReduceLanes / mapping_.team, mapping_.chunk);
}

Id Team::fold(const Instruction& reduction, Id cells_array, Id length) {
  if (mapping_.team > kReduceLanes)
    return fold_among(kReduceLanes, reduction, add_up_lanes(reduction, cells_array, length));
  std::vector<Id> values;
  for (int cell = 0; cell < cells(reduction); ++cell)
    values.push_back(builder_.emit(Op::kLoad, {cells_array, builder_.position(cell)}));
  return fold_among(mapping_.team, reduction, emit_halving(builder_, reduction, values));
}

/// Workgroup memory for that type, which no thread is still reading.
Id Team::staging(DType type) {
  const auto [entry, is_new] = staging_.try_emplace(type);
  if (is_new) {
    entry->second = emit_array(builder_, Op::kSharedArray, type, staged_values(mapping_, type));
  } else {
    builder_.emit(Op::kBarrier);
  }
  return entry->second;
}

/// Stages the row in workgroup memory. The first warp sums its lanes, and all warps get the sums.
Id Team::add_up_lanes(const Instruction& reduction, Id cells_array, Id length) {
  const Id row = staging(reduction.type);
  const auto ahead = [&](Id from, Id steps, int step) {
    return builder_.add(from, builder_.multiply(steps, builder_.position(step)));
  };
  emit_repeat(builder_, cells(reduction), [&](Id cell) {
    builder_.emit(Op::kStore, {row, ahead(thread_, cell, kGroupSize),
                               builder_.emit(Op::kLoad, {cells_array, cell})});
  });
  builder_.emit(Op::kBarrier);
  emit_if(builder_, builder_.emit(Op::kLess, {thread_, builder_.position(kReduceLanes)}), [&] {
    const Id sum = builder_.emit(Op::kVariable, {emit_identity(builder_, reduction)});
    const Id end = cells(reduction) > 1 ? length : builder_.position(kGroupSize);
    emit_for(builder_, thread_, end, kGroupSize, [&](Id first) {
      emit_repeat(builder_, kGroupSize / kReduceLanes, [&](Id warp) {
        const Id value = builder_.emit(Op::kLoad, {row, ahead(first, warp, kReduceLanes)});
        builder_.emit(Op::kWrite, {sum, emit_combine(builder_, reduction,
                                                     builder_.emit(Op::kRead, {sum}), value)});
      });
    });
    builder_.emit(Op::kStore, {row, thread_, builder_.emit(Op::kRead, {sum})});
  });
  builder_.emit(Op::kBarrier);
  return builder_.emit(Op::kLoad, {row, emit_split(builder_, thread_, kReduceLanes)[1]});
}

/// Folds the values of `size` threads, and gives each of them the result.
Id Team::fold_among(int size, const Instruction& reduction, Id value) {
  if (size == 1) return value;
  if (exchanges_) {
    for (auto half = static_cast<std::uint64_t>(size / 2); half > 0; half /= 2)
      value = emit_combine(builder_, reduction, value, builder_.emit(Op::kExchange, {value}, half));
    return value;
  }
  const Id shared = staging(reduction.type);
  builder_.emit(Op::kStore, {shared, thread_, value});
  builder_.emit(Op::kBarrier);
  const Id first =
      side_by_side_ ? number_ : builder_.subtract(thread_, emit_split(builder_, thread_, size)[1]);
  const std::int64_t step = side_by_side_ ? kGroupSize / size : 1;
  std::vector<Id> values;
  for (int i = 0; i < size; ++i)
    values.push_back(
        builder_.emit(Op::kLoad, {shared, builder_.add(first, builder_.position(i * step))}));
  return emit_halving(builder_, reduction, values);
}

}  // namespace frit::ir
