#include "ops/elementwise/definition.hpp"

namespace frit {
namespace ops {
namespace {

const Elementwise kLogicalAnd = Binary{
    .name = "logical_and",
    .summary = "Whether both bools hold.",
    .accepts = Accepts::kBools,
    .formula = [](Value a, Value b) { return a & b; },
};

const Elementwise kLogicalOr = Binary{
    .name = "logical_or",
    .summary = "Whether either bool holds.",
    .accepts = Accepts::kBools,
    .formula = [](Value a, Value b) { return a | b; },
};

const Elementwise kLogicalXor = Binary{
    .name = "logical_xor",
    .summary = "Whether exactly one of the bools holds.",
    .accepts = Accepts::kBools,
    .formula = [](Value a, Value b) { return a ^ b; },
};

const Elementwise kLogicalNot = Unary{
    .name = "logical_not",
    .summary = "Whether the bool does not hold.",
    .accepts = Accepts::kBools,
    .formula = [](Value x) { return ~x; },
};

const Elementwise kBitwiseAnd = Binary{
    .name = "bitwise_and",
    .summary = "The bits that both operands have.",
    .accepts = Accepts::kIntegersAndBools,
    .formula = [](Value a, Value b) { return a & b; },
};

const Elementwise kBitwiseOr = Binary{
    .name = "bitwise_or",
    .summary = "The bits that either operand has.",
    .accepts = Accepts::kIntegersAndBools,
    .formula = [](Value a, Value b) { return a | b; },
};

const Elementwise kBitwiseXor = Binary{
    .name = "bitwise_xor",
    .summary = "The bits that exactly one operand has.",
    .accepts = Accepts::kIntegersAndBools,
    .formula = [](Value a, Value b) { return a ^ b; },
};

const Elementwise kBitwiseInvert = Unary{
    .name = "bitwise_invert",
    .summary = "The bits that the operand lacks.",
    .accepts = Accepts::kIntegersAndBools,
    .formula = [](Value x) { return ~x; },
};

/// Whether the count is from 0 up to the width.
Value is_within_width(Value count) {
  return bitcast(count, unsigned_of_size(size_of(count.dtype()))) < bit_width(count.dtype());
}

const Elementwise kBitwiseLeftShift = Binary{
    .name = "bitwise_left_shift",
    .summary = "The first operand shifted left; by the width or more gives 0.",
    .accepts = Accepts::kIntegers,
    .formula = [](Value a, Value b) { return select(is_within_width(b), a << b, 0); },
};

const Elementwise kBitwiseRightShift = Binary{
    .name = "bitwise_right_shift",
    .summary = "The first operand shifted right; by the width or more leaves only its sign.",
    .accepts = Accepts::kIntegers,
    .formula = [](Value a,
                  Value b) { return select(is_within_width(b), a >> b, -cast(a < 0, a.dtype())); },
};

}  // namespace
}  // namespace ops

Tensor logical_and(const Operand& a, const Operand& b) { return ops::kLogicalAnd(a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return ops::kLogicalOr(a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return ops::kLogicalXor(a, b); }
Tensor logical_not(const Tensor& x) { return ops::kLogicalNot(x); }
Tensor bitwise_and(const Operand& a, const Operand& b) { return ops::kBitwiseAnd(a, b); }
Tensor bitwise_or(const Operand& a, const Operand& b) { return ops::kBitwiseOr(a, b); }
Tensor bitwise_xor(const Operand& a, const Operand& b) { return ops::kBitwiseXor(a, b); }
Tensor bitwise_invert(const Tensor& x) { return ops::kBitwiseInvert(x); }
Tensor bitwise_left_shift(const Operand& a, const Operand& b) {
  return ops::kBitwiseLeftShift(a, b);
}
Tensor bitwise_right_shift(const Operand& a, const Operand& b) {
  return ops::kBitwiseRightShift(a, b);
}

}  // namespace frit
