#pragma once

// The kernel language: C++ values whose operators emit IR. A formula written with them runs once,
// when a kernel is built, so C++ control flow on dtypes and tables costs nothing at run time.
// Each operator is one IR instruction (see ir/core/program.hpp for its exact meaning), and nothing
// is ever reassociated or contracted.

#include <span>

#include "ir/core/builder.hpp"

namespace frit::lang {

/// While one is alive, operations on this thread's values append to its program.
class Tracing {
 public:
  explicit Tracing(ir::Program& program, DType position_type = int64);
  ~Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;

  /// The builder of the innermost trace.
  static ir::Builder& builder();

 private:
  ir::Builder builder_;
  Tracing* outer_;
};

/// One element, known when the kernel runs. A C++ number converts to a literal, which takes the
/// dtype of the other operands, so `2 * x + 0.5` works for every floating dtype. Integer literals
/// wrap, so a mask may be written in hexadecimal for a signed dtype too.
class Value {
 public:
  template <Element T>
  Value(T literal) : literal_(literal) {}
  Value(Scalar literal) : literal_(literal) {}

  /// The result of an instruction in the current trace.
  static Value of(ir::Id id);

  bool is_literal() const { return id_ == ir::kNone; }
  /// A literal has no dtype.
  DType dtype() const;
  /// The instruction that gives this value, which must have that dtype unless it is a literal.
  ir::Id id_as(DType dtype) const;
  ir::Id id() const { return id_as(dtype()); }

 private:
  ir::Id id_ = ir::kNone;
  Scalar literal_;
};

Value constant(DType dtype, Scalar value);

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
/// On integers, rounds to zero; by zero gives 0.
Value operator/(Value a, Value b);
/// As C's % and fmod; on integers, by zero gives 0.
Value operator%(Value a, Value b);
Value operator-(Value x);

// On integers and bools. Shifts count modulo the width, and >> is arithmetic on signed dtypes.
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator^(Value a, Value b);
Value operator~(Value x);
Value operator<<(Value a, Value b);
Value operator>>(Value a, Value b);

Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator>(Value a, Value b);
Value operator>=(Value a, Value b);

/// `a * b + c`, rounded once.
Value fma(Value a, Value b, Value c);
Value abs(Value x);
Value sqrt(Value x);
Value floor(Value x);
Value ceil(Value x);
Value trunc(Value x);
Value round_even(Value x);
/// `a < b ? a : b`, so `b` if either is NaN.
Value min(Value a, Value b);
/// `a > b ? a : b`, so `b` if either is NaN.
Value max(Value a, Value b);

Value select(Value condition, Value if_true, Value if_false);
/// `select` for a condition that seldom holds. Whatever only `rare` needs is computed behind a
/// branch, which a vector skips unless one of its lanes needs it.
Value select_rarely(Value condition, Value rare, Value usual);

/// Converts as C++ does. A float outside an integer dtype's range gives an unspecified value.
Value cast(Value x, DType dtype);
/// The same bits as another dtype of the same size.
Value bitcast(Value x, DType dtype);

/// The float32 for a float16's bits, given as uint16, and the reverse, which rounds.
Value from_float16(Value bits);
Value to_float16(Value x);
/// The nearest bfloat16 to a float32, as a float32.
Value round_to_bfloat16(Value x);

/// `table[index % table.size()]` as that dtype, for a 32-bit index and a size that is a power of
/// two. A table that fits a few vector registers becomes a permutation, and others a gather.
Value lookup(std::span<const double> table, DType dtype, Value index);
/// The same for integer entries.
Value lookup(std::span<const std::uint64_t> table, DType dtype, Value index);

}  // namespace frit::lang
