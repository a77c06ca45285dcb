#include "lang/threads.hpp"

#include "ir/core/threads.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::lang {
namespace {

using ir::Op;

ir::Builder& builder() { return Tracing::builder(); }
ir::Id position_id(Value position) { return position.id_as(builder().position_type()); }

}  // namespace

Value local_index() { return Value::of(builder().emit(Op::kThread)); }

Value group_index() { return Value::of(builder().emit(Op::kGroup)); }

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

Array private_array(int count, DType dtype) {
  return {ir::emit_array(builder(), Op::kPrivateArray, dtype, count)};
}

Array shared_array(int count, DType dtype) {
  return {ir::emit_array(builder(), Op::kSharedArray, dtype, count)};
}

Value Array::load(Value position, std::optional<Value> condition) const {
  const ir::Id index = position_id(position);
  return Value::of(condition ? builder().emit(Op::kLoadIf, {memory, index, condition->id()})
                             : builder().emit(Op::kLoad, {memory, index}));
}

Array::ElementRef Array::at(Value position, std::optional<Value> condition) const {
  return {memory, position_id(position), condition ? condition->id() : ir::kNone};
}

void Array::add_atomically(Value position, Value amount, Value condition) const {
  const ir::Id index = position_id(position), added = amount.id_as(builder().type(memory));
  builder().emit(Op::kAtomic, {memory, index, condition.id(), added}, to_bits(Op::kAdd));
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator,readability-make-member-function-const)
void Array::ElementRef::operator=(Value value) && {
  const ir::Id element = value.id_as(builder().type(memory));
  if (condition == ir::kNone) {
    builder().emit(Op::kStore, {memory, position, element});
  } else {
    builder().emit(Op::kStoreIf, {memory, position, condition, element});
  }
}

}  // namespace frit::lang
