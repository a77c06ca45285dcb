// The IR's arithmetic in LLVM: no fast-math flags, and no poison or traps for any lane's values.

#include "backends/llvm/code.hpp"

namespace frit::llvm_backend {
namespace {

using ir::Op;

Value compare(const Code& code, Op op, DType dtype, Value a, Value b) {
  if (is_floating(dtype)) {
    const LLVMRealPredicate predicate = op == Op::kEqual      ? LLVMRealOEQ
                                        : op == Op::kNotEqual ? LLVMRealUNE
                                        : op == Op::kLess     ? LLVMRealOLT
                                                              : LLVMRealOLE;
    return LLVMBuildFCmp(code, predicate, a, b, "");
  }
  const bool is_signed = is_signed_integer(dtype);
  const LLVMIntPredicate predicate = op == Op::kEqual      ? LLVMIntEQ
                                     : op == Op::kNotEqual ? LLVMIntNE
                                     : op == Op::kLess     ? (is_signed ? LLVMIntSLT : LLVMIntULT)
                                                           : (is_signed ? LLVMIntSLE : LLVMIntULE);
  return LLVMBuildICmp(code, predicate, a, b, "");
}

Value convert(const Code& code, DType from, DType to, Value a) {
  Type type = code.type(to, Code::lanes_of(a));
  if (to == bool_) return compare(code, Op::kNotEqual, from, a, LLVMConstNull(LLVMTypeOf(a)));
  if (is_floating(from) && is_floating(to)) return LLVMBuildFPCast(code, a, type, "");
  if (is_floating(to))
    return LLVMBuildCast(code, is_signed_integer(from) ? LLVMSIToFP : LLVMUIToFP, a, type, "");
  if (!is_floating(from))
    return LLVMBuildIntCast2(code, a, type, is_signed_integer(from) ? 1 : 0, "");
  return LLVMBuildFreeze(
      code, LLVMBuildCast(code, is_signed_integer(to) ? LLVMFPToSI : LLVMFPToUI, a, type, ""), "");
}

Value convert_float16(const Code& code, Op op, Value a) {
  const unsigned lanes = Code::lanes_of(a);
  Type half = LLVMHalfTypeInContext(LLVMGetTypeContext(LLVMTypeOf(a)));
  if (lanes > 0) half = LLVMVectorType(half, lanes);
  if (op == Op::kFromFloat16)
    return LLVMBuildFPExt(code, LLVMBuildBitCast(code, a, half, ""), code.type(float32, lanes), "");
  return LLVMBuildBitCast(code, LLVMBuildFPTrunc(code, a, half, ""), code.type(uint16, lanes), "");
}

/// Vector units divide no integers. Below 2^53, a quotient in float64 has the right whole part.
Value divide_whole_floats(const Code& code, Op op, Value a, Value b) {
  Value quotient = code.call("llvm.trunc", {LLVMTypeOf(a)}, {LLVMBuildFDiv(code, a, b, "")});
  if (op == Op::kDivide) return quotient;
  return LLVMBuildFSub(code, a, LLVMBuildFMul(code, quotient, b, ""), "");
}

Value divide_lane_by_lane(const Code& code, Op op, DType dtype, Value a, Value b) {
  const bool is_signed = is_signed_integer(dtype);
  const LLVMOpcode opcode =
      op == Op::kDivide ? (is_signed ? LLVMSDiv : LLVMUDiv) : (is_signed ? LLVMSRem : LLVMURem);
  return LLVMBuildBinOp(code, opcode, a, b, "");
}

/// Most 64-bit integers are within 2^51 of 0. Added to 1.5 * 2^52, such a one is the low bits of a
/// float64, which is a conversion that every vector unit has.
Value divide_wide(const Code& code, Op op, DType dtype, Value a, Value b) {
  const unsigned lanes = Code::lanes_of(a);
  const auto word = [&](Bits bits) { return code.constant(dtype, bits, lanes); };
  const auto high_bits = [&](Value x) {
    if (!is_signed_integer(dtype)) return LLVMBuildLShr(code, x, word(51), "");
    return LLVMBuildLShr(code, LLVMBuildAdd(code, x, word(Bits{1} << 51), ""), word(52), "");
  };
  Value shift_bits = word(to_bits(0x1.8p52));
  Value shift = LLVMBuildBitCast(code, shift_bits, code.type(float64, lanes), "");
  const auto as_float = [&](Value x) {
    Value sum = LLVMBuildAdd(code, x, shift_bits, "");
    return LLVMBuildFSub(code, LLVMBuildBitCast(code, sum, LLVMTypeOf(shift), ""), shift, "");
  };
  Value is_large = LLVMBuildIsNotNull(code, LLVMBuildOr(code, high_bits(a), high_bits(b), ""), "");
  Value result = code.allocate(LLVMTypeOf(a));
  LLVMBasicBlockRef small = code.new_block();
  LLVMBasicBlockRef after = code.new_block();
  code.continue_if(code.any(is_large, dtype), small);
  LLVMBuildStore(code, divide_lane_by_lane(code, op, dtype, a, b), result);
  code.jump(after, small);
  Value sum =
      LLVMBuildFAdd(code, divide_whole_floats(code, op, as_float(a), as_float(b)), shift, "");
  Value bits = LLVMBuildBitCast(code, sum, LLVMTypeOf(a), "");
  LLVMBuildStore(code, LLVMBuildSub(code, bits, shift_bits, ""), result);
  code.jump(after);
  return LLVMBuildLoad2(code, LLVMTypeOf(a), result, "");
}

/// The divisor is neither 0 nor -1.
Value divide_safely(const Code& code, Op op, DType dtype, Value a, Value b) {
  // LLVM divides by a constant with a multiplication.
  if (Code::lanes_of(a) == 0 || LLVMIsConstant(b) != 0)
    return divide_lane_by_lane(code, op, dtype, a, b);
  if (bit_width(dtype) == 64) return divide_wide(code, op, dtype, a, b);
  return convert(code, float64, dtype,
                 divide_whole_floats(code, op, convert(code, dtype, float64, a),
                                     convert(code, dtype, float64, b)));
}

Value divide_integers(const Code& code, Op op, DType dtype, Value a, Value b) {
  Value zero = LLVMConstNull(LLVMTypeOf(a));
  Value one = code.constant(dtype, 1, Code::lanes_of(a));
  Value by_zero = LLVMBuildIsNull(code, b, "");
  Value divisor = code.select(by_zero, one, b);
  if (is_signed_integer(dtype)) {  // The lowest value by -1 would trap, and -a by 1 is the same.
    Value by_minus_one = compare(code, Op::kEqual, dtype, b, LLVMConstAllOnes(LLVMTypeOf(b)));
    divisor = code.select(by_minus_one, one, divisor);
    a = code.select(by_minus_one, LLVMBuildNeg(code, a, ""), a);
  }
  return code.select(by_zero, zero, divide_safely(code, op, dtype, a, divisor));
}

Value on_floats(const Code& code, Op op, const std::vector<Value>& operands) {
  Value a = operands.front();
  Value b = operands.back();
  const auto intrinsic = [&](std::string_view name) {
    return code.call(name, {LLVMTypeOf(a)}, operands);
  };
  switch (op) {
    case Op::kAdd: return LLVMBuildFAdd(code, a, b, "");
    case Op::kSubtract: return LLVMBuildFSub(code, a, b, "");
    case Op::kMultiply: return LLVMBuildFMul(code, a, b, "");
    case Op::kDivide: return LLVMBuildFDiv(code, a, b, "");
    case Op::kRemainder: return LLVMBuildFRem(code, a, b, "");
    case Op::kNegate: return LLVMBuildFNeg(code, a, "");
    case Op::kMin: return code.select(LLVMBuildFCmp(code, LLVMRealOLT, a, b, ""), a, b);
    case Op::kMax: return code.select(LLVMBuildFCmp(code, LLVMRealOGT, a, b, ""), a, b);
    case Op::kAbs: return intrinsic("llvm.fabs");
    case Op::kFma: return intrinsic("llvm.fma");
    case Op::kSqrt: return intrinsic("llvm.sqrt");
    case Op::kFloor: return intrinsic("llvm.floor");
    case Op::kCeil: return intrinsic("llvm.ceil");
    case Op::kTrunc: return intrinsic("llvm.trunc");
    case Op::kRoundEven: return intrinsic("llvm.nearbyint");
    default: internal_error("not an operation on floats");
  }
}

Value on_integers(const Code& code, Op op, DType dtype, Value a, Value b) {
  const bool is_signed = is_signed_integer(dtype);
  const auto count = [&] {
    const auto last = static_cast<Bits>(bit_width(dtype) - 1);
    return LLVMBuildAnd(code, b, code.constant(dtype, last, Code::lanes_of(b)), "");
  };
  switch (op) {
    case Op::kAdd: return LLVMBuildAdd(code, a, b, "");
    case Op::kSubtract: return LLVMBuildSub(code, a, b, "");
    case Op::kMultiply: return LLVMBuildMul(code, a, b, "");
    case Op::kDivide:
    case Op::kRemainder: return divide_integers(code, op, dtype, a, b);
    case Op::kNegate: return LLVMBuildNeg(code, a, "");
    case Op::kMin: return code.call(is_signed ? "llvm.smin" : "llvm.umin", {LLVMTypeOf(a)}, {a, b});
    case Op::kMax: return code.call(is_signed ? "llvm.smax" : "llvm.umax", {LLVMTypeOf(a)}, {a, b});
    case Op::kAbs:
      return is_signed ? code.call("llvm.abs", {LLVMTypeOf(a)}, {a, code.constant(bool_, 0)}) : a;
    case Op::kAnd: return LLVMBuildAnd(code, a, b, "");
    case Op::kOr: return LLVMBuildOr(code, a, b, "");
    case Op::kXor: return LLVMBuildXor(code, a, b, "");
    case Op::kNot: return LLVMBuildNot(code, a, "");
    case Op::kShiftLeft: return LLVMBuildShl(code, a, count(), "");
    case Op::kShiftRight:
      return LLVMBuildBinOp(code, is_signed ? LLVMAShr : LLVMLShr, a, count(), "");
    default: internal_error("not an operation on integers");
  }
}

}  // namespace

Value emit_round_to_bfloat16(const Code& code, Value x, bool has_short_nans) {
  const unsigned lanes = Code::lanes_of(x);
  const auto apply = [&](LLVMOpcode op, Value a, Bits b) {
    return LLVMBuildBinOp(code, op, a, code.constant(uint32, b, lanes), "");
  };
  Value bits = LLVMBuildBitCast(code, x, code.type(uint32, lanes), "");
  Value is_odd = apply(LLVMAnd, apply(LLVMLShr, bits, 16), 1);
  Value rounded = LLVMBuildAdd(code, apply(LLVMAdd, bits, 0x7fff), is_odd, "");
  if (!has_short_nans) {
    rounded = code.select(LLVMBuildFCmp(code, LLVMRealUNO, x, x, ""), apply(LLVMOr, bits, 0x400000),
                          rounded);
  }
  return LLVMBuildBitCast(code, apply(LLVMAnd, rounded, 0xffff0000), LLVMTypeOf(x), "");
}

Value emit_arithmetic(const Code& code, Op op, DType from, DType to,
                      const std::vector<Value>& operands) {
  Value a = operands.front();
  if (op == Op::kSelect) return code.select(a, operands[1], operands[2]);
  if (op == Op::kCast) return convert(code, from, to, a);
  if (op == Op::kFromFloat16 || op == Op::kToFloat16) return convert_float16(code, op, a);
  if (op == Op::kBitcast) return LLVMBuildBitCast(code, a, code.type(to, Code::lanes_of(a)), "");
  if (is_comparison(op)) return compare(code, op, from, a, operands[1]);
  if (!is_floating(from)) return on_integers(code, op, from, a, operands.back());
  Value result = on_floats(code, op, operands);
  if (op == Op::kFma) code.keep_abreast(result, from);  // Only formulas make long chains of them.
  return result;
}

}  // namespace frit::llvm_backend
