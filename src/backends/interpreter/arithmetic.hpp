#pragma once

// What each arithmetic instruction means for one value. This is the reference for all back ends.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/half.hpp"
#include "ir/core/program.hpp"

namespace frit::interpreter {

/// Bools are bytes that hold 0 or 1.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <ir::Op kOp, typename T>
[[gnu::always_inline]] inline T on_floats(T a, T b, T c) {
  using enum ir::Op;
  if constexpr (kOp == kAdd) return a + b;
  if constexpr (kOp == kSubtract) return a - b;
  if constexpr (kOp == kMultiply) return a * b;
  if constexpr (kOp == kNegate) return -a;
  if constexpr (kOp == kAbs) return std::fabs(a);
  if constexpr (kOp == kDivide) return a / b;
  if constexpr (kOp == kRemainder) return std::fmod(a, b);
  if constexpr (kOp == kFma) return std::fma(a, b, c);
  if constexpr (kOp == kSqrt) return std::sqrt(a);
  if constexpr (kOp == kFloor) return std::floor(a);
  if constexpr (kOp == kCeil) return std::ceil(a);
  if constexpr (kOp == kTrunc) return std::trunc(a);
  if constexpr (kOp == kRoundEven) return std::nearbyint(a);
}

template <ir::Op kOp, typename T>
[[gnu::always_inline]] inline T on_integers(T a, T b) {
  using enum ir::Op;
  // Unsigned and no narrower than int, so that nothing overflows.
  using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
  const auto x = static_cast<Wrapping>(static_cast<std::make_unsigned_t<T>>(a));
  const auto y = static_cast<Wrapping>(static_cast<std::make_unsigned_t<T>>(b));
  [[maybe_unused]] const auto negated = static_cast<T>(0 - x);
  [[maybe_unused]] const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
  if constexpr (kOp == kAdd) return static_cast<T>(x + y);
  if constexpr (kOp == kSubtract) return static_cast<T>(x - y);
  if constexpr (kOp == kMultiply) return static_cast<T>(x * y);
  if constexpr (kOp == kNegate) return negated;
  if constexpr (kOp == kAbs) return a > 0 ? a : negated;
  if constexpr (kOp == kDivide)
    return b == 0 ? T{0} : by_minus_one ? negated : static_cast<T>(a / b);
  if constexpr (kOp == kRemainder) return b == 0 || by_minus_one ? T{0} : static_cast<T>(a % b);
  if constexpr (kOp == kAnd) return static_cast<T>(x & y);
  if constexpr (kOp == kOr) return static_cast<T>(x | y);
  if constexpr (kOp == kXor) return static_cast<T>(x ^ y);
  if constexpr (kOp == kNot) return static_cast<T>(~x);
  if constexpr (kOp == kShiftLeft) return static_cast<T>(x << (y % (8 * sizeof(T))));
  if constexpr (kOp == kShiftRight) return static_cast<T>(a >> (y % (8 * sizeof(T))));
}

/// An instruction whose operands all have the type `T`. Those it does not have are ignored.
template <ir::Op kOp, typename T>
struct Arithmetic {
  using A = Stored<T>;
  using B = A;
  using Result = std::conditional_t<ir::is_comparison(kOp), std::uint8_t, A>;

  [[gnu::always_inline]] static Result apply(A a, B b, [[maybe_unused]] B c) {
    using enum ir::Op;
    if constexpr (ir::is_comparison(kOp)) {
      return kOp == kEqual ? a == b : kOp == kNotEqual ? a != b : kOp == kLess ? a < b : a <= b;
    } else if constexpr (kOp == kMin || kOp == kMax) {
      return (kOp == kMin ? a < b : a > b) ? a : b;
    } else if constexpr (kOp == kNot && std::is_same_v<T, bool>) {
      return a == 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      return on_floats<kOp>(a, b, c);
    } else {
      return on_integers<kOp>(a, b);
    }
  }
};

template <typename T>
struct Select {
  using A = std::uint8_t;
  using B = Stored<T>;
  using Result = B;
  [[gnu::always_inline]] static Result apply(A a, B b, B c) { return a != 0 ? b : c; }
};

template <typename From, typename To>
struct Cast {
  using A = Stored<From>;
  using B = A;
  using Result = Stored<To>;

  [[gnu::always_inline]] static Result apply(A a, B, B) {
    if constexpr (std::is_same_v<To, bool>) {
      return a != 0;
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      // Out of range the value is unspecified, but C++ would make the behaviour undefined.
      constexpr auto kLowest = static_cast<From>(std::numeric_limits<To>::min());
      constexpr From kPastHighest =
          2 * static_cast<From>((std::numeric_limits<To>::max() >> 1) + 1);
      const From whole = std::trunc(a);
      return static_cast<To>((whole >= kLowest) & (whole < kPastHighest) ? whole : From{0});
    } else {
      return static_cast<To>(a);
    }
  }
};

struct FromFloat16 {
  using A = std::uint16_t;
  using B = A;
  using Result = float;
  [[gnu::always_inline]] static Result apply(A a, B, B) { return widen_float16(a); }
};

struct ToFloat16 {
  using A = float;
  using B = A;
  using Result = std::uint16_t;
  [[gnu::always_inline]] static Result apply(A a, B, B) { return narrow_to_float16(a); }
};

struct RoundToBfloat16 {
  using A = float;
  using B = A;
  using Result = A;
  [[gnu::always_inline]] static Result apply(A a, B, B) {
    return widen_bfloat16(narrow_to_bfloat16(a));
  }
};

}  // namespace frit::interpreter
