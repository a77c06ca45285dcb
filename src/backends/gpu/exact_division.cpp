// OpenCL lets a float32 division be off by 2.5 ULP and a square root by 3, so the bits would depend
// on the device. Here the device's answer, for significands alone, is only an estimate. Its
// remainder is exact in wrapping integers, because it is small however large its terms are, and
// that tells how far off the estimate is.

#include "backends/gpu/exact_division.hpp"

#include "ir/passes/passes.hpp"
#include "lang/value.hpp"

namespace frit::gpu {
namespace {

using lang::Value;

constexpr int kFractionBits = 23;
constexpr std::int32_t kLeadingOne = 1 << kFractionBits;
constexpr std::int32_t kBias = 127;
constexpr std::int32_t kMagnitude = 0x7FFFFFFF;
constexpr std::int32_t kInfinity = 0x7F800000;
constexpr std::int32_t kNan = 0x7FC00000;

/// `significand * 2^(exponent - 23)`, with a significand of exactly 24 bits.
struct Unpacked {
  Value significand;
  Value exponent;
};

Unpacked split(Value magnitude) {
  // A subnormal's bits count units of 2^-149, and converting that count normalises it.
  const Value is_subnormal = magnitude < kLeadingOne;
  const Value bits = select(is_subnormal, bitcast(cast(magnitude, float32), int32), magnitude);
  const Value bias = select(is_subnormal, lang::constant(int32, kBias + 149), kBias);
  return {(bits & (kLeadingOne - 1)) | kLeadingOne, (bits >> kFractionBits) - bias};
}

/// The bits of the float nearest to `(whole + fraction) * 2^(exponent - 24)`, where `whole` has 25
/// bits and all that matters of the fraction is whether there is one.
Value round_to_float(Value whole, Value has_fraction, Value exponent) {
  const Value field = exponent + (kBias - 1);  // The leading one adds the last 1, if it is there.
  const Value dropped = min(max(-field, 0), 25) + 2;
  const Value digits = (whole << 1) | cast(has_fraction, int32);
  const Value under_half = (1 << (dropped - 1)) - 1;
  const Value rounded = (digits + under_half + ((digits >> dropped) & 1)) >> dropped;
  return select(exponent > kBias, kInfinity, (max(field, 0) << kFractionBits) + rounded);
}

Value nearest_integer(Value x) { return cast(round_even(x), int32); }

Value finite_quotient(const Unpacked& a, const Unpacked& b) {
  const Value is_smaller = cast(a.significand < b.significand, int32);
  const Value dividend = a.significand << is_smaller;
  const auto remainder_of = [&](Value quotient) {
    return (dividend << 24) - quotient * b.significand;
  };
  const Value reciprocal = 1 / cast(b.significand, float32);
  const Value estimate = cast(cast(dividend, float32) * reciprocal * 0x1p24, int32);
  const Value near = estimate + nearest_integer(cast(remainder_of(estimate), float32) * reciprocal);
  const Value remainder = remainder_of(near);
  return round_to_float(near - cast(remainder < 0, int32), remainder != 0,
                        a.exponent - b.exponent - is_smaller);
}

Value exact_quotient(Value x, Value y) {
  const Value sign = (bitcast(x, int32) ^ bitcast(y, int32)) & ~kMagnitude;
  const Value a = bitcast(x, int32) & kMagnitude;
  const Value b = bitcast(y, int32) & kMagnitude;
  const Value is_infinite = (a == kInfinity) | (b == 0);
  const Value is_zero = (a == 0) | (b == kInfinity);
  const Value is_nan = (max(a, b) > kInfinity) | (is_infinite & is_zero);
  const Value finite = select(is_zero, 0, finite_quotient(split(a), split(b)));
  return bitcast(select(is_nan, kNan, sign | select(is_infinite, kInfinity, finite)), float32);
}

Value finite_root(const Unpacked& x) {
  const Value radicand = x.significand << (x.exponent & 1);
  const auto remainder_of = [&](Value root) { return (radicand << 25) - root * root; };
  const Value rough = sqrt(cast(radicand, float32) * 0x1p25);
  const Value estimate = cast(rough, int32);
  const Value near =
      estimate + nearest_integer(cast(remainder_of(estimate), float32) / (rough + rough));
  const Value whole = near - cast(remainder_of(near) < 0, int32);
  // A root is never subnormal, nor halfway between two floats.
  return (((x.exponent >> 1) + (kBias - 1)) << kFractionBits) + ((whole + 1) >> 1);
}

Value exact_root(Value x) {
  const Value bits = bitcast(x, int32);
  const Value magnitude = bits & kMagnitude;
  const Value is_own_root = (magnitude == 0) | (bits >= kInfinity);
  const Value other = select(bits < 0, kNan, finite_root(split(magnitude)));
  return bitcast(select(is_own_root, bits, other), float32);
}

ir::Id rewritten(const ir::Instruction& instruction) {
  const auto& [op, type, varying, operands, immediate] = instruction;
  if (type == float32 && op == ir::Op::kDivide)
    return exact_quotient(Value::of(operands[0]), Value::of(operands[1])).id();
  if (type == float32 && op == ir::Op::kSqrt) return exact_root(Value::of(operands[0])).id();
  return lang::Tracing::builder().append(instruction);
}

}  // namespace

// `ir::rewrite` will not do, since the kernel language traces through a builder of its own.
ir::Program with_exact_division(const ir::Program& body) {
  ir::Program copy{.instructions = {}, .tables = body.tables};
  const lang::Tracing tracing(copy);
  ir::PerInstruction<ir::Id> renamed(body, ir::kNone);
  for (ir::Id id = 0; id < body.size(); ++id) {
    renamed[id] = rewritten(with_operands(body[id], renamed));
  }
  return ir::simplify(copy);
}

}  // namespace frit::gpu
