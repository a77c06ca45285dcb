#include "ir/schedule/loops.hpp"

#include <bit>

namespace frit::ir {
namespace {

/// Adds `amount` to the last entry of the index and carries, which is cheaper than dividing anew.
void advance(Builder& builder, const std::vector<Id>& variables, const std::vector<Id>& index,
             std::span<const Id> extents, Id amount) {
  for (std::size_t axis = extents.size(); axis-- > 1;) {
    const Id sum = builder.add(index[axis], amount);
    const Id wraps = builder.emit(Op::kEqual, {sum, extents[axis]});
    builder.emit(Op::kWrite,
                 {variables[axis], builder.emit(Op::kSelect, {wraps, builder.position(0), sum})});
    amount = builder.emit(Op::kCast, builder.position_type(), {wraps});
  }
  builder.emit(Op::kWrite, {variables[0], builder.add(index[0], amount)});
}

}  // namespace

void emit_if(Builder& builder, Id condition, const std::function<void()>& body) {
  builder.emit(Op::kIf, {condition});
  body();
  builder.emit(Op::kEnd);
}

void emit_if_rarely(Builder& builder, Id condition, const std::function<void()>& body) {
  builder.emit(Op::kIf, {condition}, 1);
  body();
  builder.emit(Op::kEnd);
}

Id emit_while_below(Builder& builder, Id first, Id end, const std::function<Id(Id)>& next) {
  const Id variable = builder.emit(Op::kVariable, {first});
  builder.emit(Op::kLoop);
  const Id i = builder.emit(Op::kRead, {variable});
  builder.emit(Op::kBreakIf, {builder.emit(Op::kLessEqual, {end, i})});
  builder.emit(Op::kWrite, {variable, next(i)});
  builder.emit(Op::kEnd);
  return builder.emit(Op::kRead, {variable});
}

void emit_for(Builder& builder, Id begin, Id end, std::int64_t step,
              const std::function<void(Id)>& body) {
  emit_while_below(builder, begin, end, [&](Id i) {
    body(i);
    return builder.add(i, builder.position(step));
  });
}

void emit_for_lanes(Builder& builder, Id begin, Id end, const std::function<void(Id)>& body) {
  body(builder.emit(Op::kForLanes, {begin, end}));
  builder.emit(Op::kEnd);
}

std::vector<Id> emit_unravel(Builder& builder, Id position, std::span<const Id> extents) {
  std::vector<Id> index(extents.size());
  for (std::size_t axis = extents.size(); axis-- > 1;) {
    const Id quotient = builder.emit(Op::kDivide, {position, extents[axis]});
    index[axis] = builder.subtract(position, builder.multiply(quotient, extents[axis]));
    position = quotient;
  }
  index[0] = position;
  return index;
}

void emit_for_segments(Builder& builder, std::span<const Id> extents, Id begin, Id end,
                       std::int64_t longest, const std::function<void(const Segment&)>& body) {
  if (extents.size() == 1 && longest == 0) return body({{begin}, begin, end});
  std::vector<Id> variables;
  for (const Id entry : emit_unravel(builder, begin, extents)) {
    variables.push_back(builder.emit(Op::kVariable, {entry}));
  }
  emit_while_below(builder, begin, end, [&](Id position) {
    Segment segment{.index = {}, .position = position};
    for (const Id variable : variables)
      segment.index.push_back(builder.emit(Op::kRead, {variable}));
    Id length = builder.emit(Op::kMin, {builder.subtract(extents.back(), segment.index.back()),
                                        builder.subtract(end, position)});
    if (longest != 0) length = builder.emit(Op::kMin, {length, builder.position(longest)});
    segment.end = builder.add(segment.index.back(), length);
    body(segment);
    advance(builder, variables, segment.index, extents, length);
    return builder.add(position, length);
  });
}

void emit_fold_levels(Builder& builder, Id count, int radix,
                      const std::function<void(Id, Id)>& level) {
  const Id one = builder.position(1);
  const Id left = builder.emit(Op::kVariable, {count});
  builder.emit(Op::kLoop);
  const Id size = builder.emit(Op::kRead, {left});
  builder.emit(Op::kBreakIf, {builder.emit(Op::kLessEqual, {size, one})});
  const Id factor = builder.position(radix);
  const Id padded =
      emit_while_below(builder, factor, size, [&](Id i) { return builder.add(i, i); });
  const Id shift = builder.position(std::countr_zero(static_cast<unsigned>(radix)));
  const Id fewer = builder.emit(Op::kShiftRight, {padded, shift});
  level(size, fewer);
  builder.emit(Op::kWrite, {left, fewer});
  builder.emit(Op::kEnd);
}

void emit_fold(Builder& builder, Id count, const std::function<void(Id, Id)>& combine) {
  emit_fold_levels(builder, count, 2, [&](Id size, Id half) {
    emit_for(builder, half, size, 1, [&](Id j) { combine(builder.subtract(j, half), j); });
  });
}

}  // namespace frit::ir
