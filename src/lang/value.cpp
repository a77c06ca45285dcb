#include "lang/value.hpp"

#include <utility>

namespace frit::lang {
namespace {

using ir::Op;

thread_local Tracing* innermost = nullptr;

DType common_dtype(std::initializer_list<Value> values) {
  for (const Value& value : values) {
    if (!value.is_literal()) return value.dtype();
  }
  fail<TypeError>("kernel: an operation on literals alone has no dtype. Use constant(dtype, x).");
}

template <typename... Values>
Value apply(Op op, Values... values) {
  const DType dtype = common_dtype({values...});
  return Value::of(Tracing::builder().emit(op, {values.id_as(dtype)...}));
}

Value choose(Op op, Value condition, Value a, Value b) {
  const DType dtype = common_dtype({a, b});
  return Value::of(
      Tracing::builder().emit(op, {condition.id_as(bool_), a.id_as(dtype), b.id_as(dtype)}));
}

Value convert(Op op, Value x, DType dtype) {
  return x.dtype() == dtype ? x : Value::of(Tracing::builder().emit(op, dtype, {x.id()}));
}

template <typename T>
Value look_up(std::span<const T> entries, DType dtype, Value index) {
  ir::Table table{.type = dtype, .entries = {}};
  for (const T entry : entries) table.entries.push_back(encode(entry, dtype));
  return Value::of(Tracing::builder().lookup(table, index.id()));
}

}  // namespace

Tracing::Tracing(ir::Program& program, DType position_type)
    : builder_(program, position_type), outer_(std::exchange(innermost, this)) {}

Tracing::~Tracing() { innermost = outer_; }

ir::Builder& Tracing::builder() {
  internal_check(innermost != nullptr, "a kernel value is used outside a trace");
  return innermost->builder_;
}

Value Value::of(ir::Id id) {
  Value value = 0;
  value.id_ = id;
  return value;
}

DType Value::dtype() const {
  if (is_literal()) fail<TypeError>("kernel: the literal {} has no dtype.", literal_);
  return Tracing::builder().type(id_);
}

ir::Id Value::id_as(DType dtype) const {
  if (!is_literal()) {
    if (this->dtype() == dtype) return id_;
    fail<TypeError>("kernel: {} meets {}. Convert one of them with cast.", this->dtype(), dtype);
  }
  if (literal_.held_as() == float64 && !is_floating(dtype)) {
    fail<TypeError>("kernel: the floating literal {} meets {}.", literal_, dtype);
  }
  return Tracing::builder().constant(dtype, literal_);
}

Value constant(DType dtype, Scalar value) { return Value::of(Value(value).id_as(dtype)); }

Value operator+(Value a, Value b) { return apply(Op::kAdd, a, b); }
Value operator-(Value a, Value b) { return apply(Op::kSubtract, a, b); }
Value operator*(Value a, Value b) { return apply(Op::kMultiply, a, b); }
Value operator/(Value a, Value b) { return apply(Op::kDivide, a, b); }
Value operator%(Value a, Value b) { return apply(Op::kRemainder, a, b); }
Value operator-(Value x) { return apply(Op::kNegate, x); }
Value operator&(Value a, Value b) { return apply(Op::kAnd, a, b); }
Value operator|(Value a, Value b) { return apply(Op::kOr, a, b); }
Value operator^(Value a, Value b) { return apply(Op::kXor, a, b); }
Value operator~(Value x) { return apply(Op::kNot, x); }
Value operator<<(Value a, Value b) { return apply(Op::kShiftLeft, a, b); }
Value operator>>(Value a, Value b) { return apply(Op::kShiftRight, a, b); }
Value operator==(Value a, Value b) { return apply(Op::kEqual, a, b); }
Value operator!=(Value a, Value b) { return apply(Op::kNotEqual, a, b); }
Value operator<(Value a, Value b) { return apply(Op::kLess, a, b); }
Value operator<=(Value a, Value b) { return apply(Op::kLessEqual, a, b); }
Value operator>(Value a, Value b) { return b < a; }
Value operator>=(Value a, Value b) { return b <= a; }

Value fma(Value a, Value b, Value c) { return apply(Op::kFma, a, b, c); }
Value abs(Value x) { return apply(Op::kAbs, x); }
Value sqrt(Value x) { return apply(Op::kSqrt, x); }
Value floor(Value x) { return apply(Op::kFloor, x); }
Value ceil(Value x) { return apply(Op::kCeil, x); }
Value trunc(Value x) { return apply(Op::kTrunc, x); }
Value round_even(Value x) { return apply(Op::kRoundEven, x); }
Value min(Value a, Value b) { return apply(Op::kMin, a, b); }
Value max(Value a, Value b) { return apply(Op::kMax, a, b); }

Value select(Value condition, Value if_true, Value if_false) {
  return choose(Op::kSelect, condition, if_true, if_false);
}

Value select_rarely(Value condition, Value rare, Value usual) {
  return choose(Op::kSelectRarely, condition, rare, usual);
}

Value cast(Value x, DType dtype) { return convert(Op::kCast, x, dtype); }
Value bitcast(Value x, DType dtype) { return convert(Op::kBitcast, x, dtype); }

Value from_float16(Value bits) { return convert(Op::kFromFloat16, bits, float32); }
Value to_float16(Value x) { return convert(Op::kToFloat16, x, uint16); }
Value round_to_bfloat16(Value x) { return apply(Op::kRoundToBfloat16, x); }

Value lookup(std::span<const double> table, DType dtype, Value index) {
  return look_up(table, dtype, index);
}

Value lookup(std::span<const std::uint64_t> table, DType dtype, Value index) {
  return look_up(table, dtype, index);
}

}  // namespace frit::lang
