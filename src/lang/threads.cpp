#include "lang/threads.hpp"

#include "ir/core/threads.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::lang {
namespace {

using ir::Op;

ir::Builder& builder() { return Tracing::builder(); }
ir::Id position_id(Value position) { return position.id_as(builder().position_type()); }

}  // namespace

Value thread_index() {
  return Value::of(builder().emit(Op::kThread, builder().position_type(), {}));
}

Value group_index() { return Value::of(builder().emit(Op::kGroup, builder().position_type(), {})); }

void barrier() { builder().emit(Op::kBarrier); }

void when(Value condition, const std::function<void()>& body) {
  ir::emit_if(builder(), condition.id_as(bool_), body);
}

void loop(Value begin, Value end, int step, const std::function<void(Value)>& body) {
  const ir::Id first = position_id(begin);
  ir::emit_for(builder(), first, position_id(end), step, [&](ir::Id i) { body(Value::of(i)); });
}

void repeat(int count, const std::function<void(Value)>& body) {
  ir::emit_repeat(builder(), count, [&](ir::Id i) { body(Value::of(i)); });
}

Array Array::per_thread(DType dtype, int count) {
  return Array(ir::emit_array(builder(), Op::kPrivateArray, dtype, count));
}

Array Array::per_group(DType dtype, int count) {
  return Array(ir::emit_array(builder(), Op::kSharedArray, dtype, count));
}

Value Array::operator[](Value position) const {
  return Value::of(builder().emit(Op::kLoad, {id_, position_id(position)}));
}

void Array::set(Value position, Value value) const {
  builder().emit(Op::kStore, {id_, position_id(position), value.id_as(builder().type(id_))});
}

}  // namespace frit::lang
