// A float maximum in which NaN wins and -0 is below +0 is a long chain of dependent instructions on
// most processors. Floats map to integers in just that order, and an integer maximum is one
// instruction of one cycle, so back ends only ever see that.

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {
namespace {

/// Flips the magnitude bits of negatives, so integers order as floats do. It is its own inverse.
Id flip_negatives(Builder& builder, Id bits) {
  const DType type = builder.type(bits);
  const Id sign =
      builder.emit(Op::kShiftRight, {bits, builder.constant(type, bit_width(type) - 1)});
  const Id magnitude = builder.emit(Op::kAnd, {sign, builder.constant(type, highest_of(type))});
  return builder.emit(Op::kXor, {bits, magnitude});
}

Id reduce_as_integers(Builder& builder, const Instruction& reduce) {
  const DType integer = signed_of_size(size_of(reduce.type));
  // NaNs lie at both ends, past the infinities. This shift wraps those at the losing end around.
  const std::int64_t nans = (std::int64_t{1} << fraction_bits(reduce.type)) - 1;
  const bool is_max = static_cast<Op>(reduce.immediate) == Op::kMax;
  const Id shift = builder.constant(integer, is_max ? -nans : nans);
  const Id bits = builder.emit(Op::kBitcast, integer, {reduce.operands[0]});
  const Id key = builder.emit(Op::kAdd, {flip_negatives(builder, bits), shift});
  const Id best = builder.emit(Op::kReduce, {key}, reduce.immediate);
  const Id best_bits = flip_negatives(builder, builder.emit(Op::kSubtract, {best, shift}));
  return builder.emit(Op::kBitcast, reduce.type, {best_bits});
}

}  // namespace

Program lower_float_extrema(const Program& body) {
  return rewrite(body, [](Builder& builder, Id, const Instruction& instruction) {
    const auto combine = static_cast<Op>(instruction.immediate);
    const bool applies = instruction.op == Op::kReduce && is_floating(instruction.type) &&
                         (combine == Op::kMax || combine == Op::kMin);
    return applies ? reduce_as_integers(builder, instruction) : builder.append(instruction);
  });
}

}  // namespace frit::ir
