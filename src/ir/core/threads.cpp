#include "ir/core/threads.hpp"

#include <bit>

namespace frit::ir {

Id emit_thread_in_grid(Builder& builder) {
  const Id group = builder.emit(Op::kGroup);
  const Id thread = builder.emit(Op::kThread);
  return builder.add(builder.multiply(group, builder.position(kGroupSize)), thread);
}

void emit_repeat(Builder& builder, int count, const std::function<void(Id)>& body) {
  if (count == 1) return body(builder.position(0));
  body(builder.emit(Op::kRepeat, builder.position_type(), {}, static_cast<std::uint64_t>(count)));
  builder.emit(Op::kEnd);
}

Id emit_array(Builder& builder, Op op, DType type, int count) {
  return builder.emit(op, type, {}, static_cast<std::uint64_t>(count));
}

std::array<Id, 2> emit_split(Builder& builder, Id position, int divisor) {
  if (divisor == 1) return {position, builder.position(0)};
  const Id shift = builder.position(std::countr_zero(static_cast<unsigned>(divisor)));
  return {builder.emit(Op::kShiftRight, {position, shift}),
          builder.emit(Op::kAnd, {position, builder.position(divisor - 1)})};
}

Id emit_clamp(Builder& builder, Id position, Id end) {
  return builder.emit(Op::kMin, {position, builder.subtract(end, builder.position(1))});
}

}  // namespace frit::ir
