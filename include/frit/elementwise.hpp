#pragma once

// Operations on each element. Operands broadcast, and are converted to one dtype first.

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// A tensor or a plain number. It borrows the tensor, so use it only as a parameter's type.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <Element T>
  Operand(T scalar) : scalar_(scalar) {}

  /// The tensor, or null for a number.
  const Tensor* tensor() const { return tensor_; }
  /// The number, if `tensor()` is null.
  Scalar scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_ = 0;
};

/// Converts each element. Floats become integers by truncation, which saturates and turns NaN into
/// 0; integers wrap; any nonzero is true. A complex tensor can become only complex or bool.
Tensor astype(const Tensor& x, DType dtype);
/// The same bits as another dtype of that size. As a bool, any byte other than 0 is true. No
/// gradient flows through it.
Tensor bitcast(const Tensor& x, DType dtype);

/// `a + b`. Integers wrap, as in all arithmetic. Of two bools, it is `a || b`.
Tensor add(const Operand& a, const Operand& b);
/// `a - b`.
Tensor subtract(const Operand& a, const Operand& b);
/// `a * b`. Of two bools, it is `a && b`.
Tensor multiply(const Operand& a, const Operand& b);
/// `a / b`. Integers are divided as `default_dtype()`.
Tensor divide(const Operand& a, const Operand& b);
/// The quotient rounded down. Integer division by zero gives 0.
Tensor floor_divide(const Operand& a, const Operand& b);
/// What `floor_divide` leaves; it has the sign of `b`. Integer division by zero gives 0.
Tensor remainder(const Operand& a, const Operand& b);
/// `-x`.
Tensor negative(const Tensor& x);
/// `+x`.
Tensor positive(const Tensor& x);
/// The magnitude. Its derivative at 0 is 0.
Tensor abs(const Tensor& x);
/// -1, 0 or 1 by the sign of `x`; NaN for NaN.
Tensor sign(const Tensor& x);
/// `x * x`.
Tensor square(const Tensor& x);
/// `1 / x`.
Tensor reciprocal(const Tensor& x);
/// `a * b + c`, rounded once.
Tensor fma(const Operand& a, const Operand& b, const Operand& c);
/// `x * mul + add`, with the product rounded too.
Tensor affine(const Operand& x, const Operand& mul, const Operand& add);
/// The larger operand. NaN wins, and -0 is below +0.
Tensor maximum(const Operand& a, const Operand& b);
/// The smaller operand. NaN wins, and -0 is below +0.
Tensor minimum(const Operand& a, const Operand& b);

/// `x` kept between the bounds, by the rules of `maximum` and then `minimum`. An infinite number
/// leaves that side open, for integers too.
Tensor clip(const Operand& x, const Operand& min, const Operand& max);

/// The nearest whole number that is not above `x`. Like the next four, it leaves integers alone.
Tensor floor(const Tensor& x);
/// The nearest whole number that is not below `x`.
Tensor ceil(const Tensor& x);
/// The nearest whole number that is no further from zero than `x`.
Tensor trunc(const Tensor& x);
/// The nearest whole number; halves go to the even one.
Tensor round(const Tensor& x);
/// `round` to so many decimal places, or with a negative number to tens, hundreds and so on.
Tensor around(const Tensor& x, std::int64_t decimals);
/// The nearest whole number; halves go away from zero.
Tensor round_away(const Tensor& x);
/// The magnitude of `a` with the sign of `b`.
Tensor copysign(const Operand& a, const Operand& b);
/// The next value of its dtype after `a` in the direction of `b`.
Tensor nextafter(const Operand& a, const Operand& b);

/// The complex conjugate. A real tensor is its own.
Tensor conj(const Tensor& x);
/// The real part.
Tensor real(const Tensor& x);
/// The imaginary part; zeros for a real tensor.
Tensor imag(const Tensor& x);

/// `a == b`.
Tensor equal(const Operand& a, const Operand& b);
/// `a != b`.
Tensor not_equal(const Operand& a, const Operand& b);
/// `a < b`.
Tensor less(const Operand& a, const Operand& b);
/// `a <= b`.
Tensor less_equal(const Operand& a, const Operand& b);
/// `a > b`.
Tensor greater(const Operand& a, const Operand& b);
/// `a >= b`.
Tensor greater_equal(const Operand& a, const Operand& b);
/// Whether each element is NaN.
Tensor isnan(const Tensor& x);
/// Whether each element is infinite.
Tensor isinf(const Tensor& x);
/// Whether each element is neither infinite nor NaN.
Tensor isfinite(const Tensor& x);
/// Whether the sign bit is set, as it is for -0.
Tensor signbit(const Tensor& x);
/// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Operand& condition, const Operand& a, const Operand& b);

/// Both bools hold.
Tensor logical_and(const Operand& a, const Operand& b);
/// Either bool holds.
Tensor logical_or(const Operand& a, const Operand& b);
/// Exactly one of the bools holds.
Tensor logical_xor(const Operand& a, const Operand& b);
/// The bool does not hold.
Tensor logical_not(const Tensor& x);
/// `a & b`, on integers and bools.
Tensor bitwise_and(const Operand& a, const Operand& b);
/// `a | b`, on integers and bools.
Tensor bitwise_or(const Operand& a, const Operand& b);
/// `a ^ b`, on integers and bools.
Tensor bitwise_xor(const Operand& a, const Operand& b);
/// `~x`, on integers and bools.
Tensor bitwise_invert(const Tensor& x);
/// `a << b`, on integers. A count that is negative, or the width or more, gives 0.
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
/// `a >> b`, on integers. Such a count gives 0, or -1 for a negative `a`.
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

// Each operator calls its function. `a += b` rebinds `a`; `&&` and `||` do not short-circuit.

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline Tensor operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }
// The built-in operators would tie with those two.
inline Tensor operator&&(const Tensor& a, const Tensor& b) { return logical_and(a, b); }
inline Tensor operator&&(const Tensor& a, bool b) { return logical_and(a, b); }
inline Tensor operator&&(bool a, const Tensor& b) { return logical_and(a, b); }
inline Tensor operator||(const Tensor& a, const Tensor& b) { return logical_or(a, b); }
inline Tensor operator||(const Tensor& a, bool b) { return logical_or(a, b); }
inline Tensor operator||(bool a, const Tensor& b) { return logical_or(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline Tensor operator+(const Tensor& x) { return positive(x); }
inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }
inline Tensor operator!(const Tensor& x) { return logical_not(x); }
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = a / b; }
inline Tensor& operator%=(Tensor& a, const Operand& b) { return a = a % b; }
inline Tensor& operator&=(Tensor& a, const Operand& b) { return a = a & b; }
inline Tensor& operator|=(Tensor& a, const Operand& b) { return a = a | b; }
inline Tensor& operator^=(Tensor& a, const Operand& b) { return a = a ^ b; }
inline Tensor& operator<<=(Tensor& a, const Operand& b) { return a = a << b; }
inline Tensor& operator>>=(Tensor& a, const Operand& b) { return a = a >> b; }

}  // namespace frit
#pragma GCC visibility pop
