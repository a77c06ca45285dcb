#include "backends/gpu/exact_division.hpp"

#include <bit>
#include <cmath>
#include <random>

#include "backends/cpu/device.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ir::Op;

struct Pairs {
  void add(std::uint32_t a, std::uint32_t b) {
    x.push_back(std::bit_cast<float>(a));
    y.push_back(std::bit_cast<float>(b));
  }
  std::vector<float> x, y;
};

/// The ends of the ranges, and quotients that are exact, tied, or at the edge of overflow.
Pairs edge_pairs() {
  std::vector<std::uint32_t> edges;
  for (const std::uint32_t exponent : {0, 1, 2, 24, 25, 103, 126, 127, 128, 150, 151, 254, 255}) {
    for (const std::uint32_t fraction : {0, 1, 2, 3, 5, 0x100000, 0x400000, 0x7FFFFE, 0x7FFFFF}) {
      for (const std::uint32_t sign : {0, 1})
        edges.push_back(sign << 31 | exponent << 23 | fraction);
    }
  }
  Pairs pairs;
  for (const std::uint32_t a : edges) {
    for (const std::uint32_t b : edges) pairs.add(a, b);
  }
  return pairs;
}

/// A full run has every radicand from 1 to 4, which is all that a root's digits depend on.
Pairs random_pairs() {
  std::mt19937 random(4);
  Pairs pairs;
  for (int i = 0; i < 100'000; ++i) {
    pairs.add(random(), random());
    pairs.add(random() >> (7 + i % 25), 0x3C000000 + (random() >> 5));
  }
  for (std::uint32_t i = 0; full_run() && i < 1 << 24; ++i) pairs.add(0x3F800000 + i, random());
  return pairs;
}

ir::Program quotient_and_root(DType dtype) {
  ir::Program body;
  ir::Builder builder(body);
  const ir::Id x = builder.emit(Op::kInput, dtype, {}, 0);
  const ir::Id y = builder.emit(Op::kInput, dtype, {}, 1);
  builder.emit(Op::kOutput, {builder.emit(Op::kDivide, {x, y})}, 2);
  builder.emit(Op::kOutput, {builder.emit(Op::kSqrt, {x})}, 3);
  return body;
}

/// The body as a device would run it whose divisions and roots are off by so many ULP.
ir::Program with_error(const ir::Program& body, int error) {
  return ir::rewrite(body, [&](ir::Builder& builder, ir::Id, const ir::Instruction& instruction) {
    const ir::Id value = builder.append(instruction);
    if (instruction.op != Op::kDivide && instruction.op != Op::kSqrt) return value;
    const ir::Id bits = builder.emit(Op::kBitcast, int32, {value});
    // Zero stays, since the bits just below it are a NaN.
    const ir::Id is_zero = builder.emit(Op::kEqual, {bits, builder.constant(int32, 0)});
    const ir::Id wrong = builder.emit(Op::kAdd, {bits, builder.constant(int32, error)});
    return builder.emit(Op::kBitcast, float32, {builder.emit(Op::kSelect, {is_zero, bits, wrong})});
  });
}

bool is_same(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

void expect_exact(const Pairs& pairs) {
  const Configuration configuration({});
  const auto& [x, y] = pairs;
  std::vector<float> quotients(x.size()), roots(x.size());
  for (const int error : {0, -8, 3, 8}) {
    const ir::Kernel kernel{
        .space = {.operands = std::vector(4, std::vector{ir::Stride::kOne})},
        .body = with_error(gpu::with_exact_division(quotient_and_root(float32)), error)};
    cpu::device().prepare(kernel)->launch(
        std::vector<Bits>{x.size(), to_bits(x.data()), 1, to_bits(y.data()), 1,
                          to_bits(quotients.data()), 1, to_bits(roots.data()), 1});
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (is_same(quotients[i], x[i] / y[i]) && is_same(roots[i], std::sqrt(x[i]))) continue;
      FAIL() << fmt::format("off by {} ULP, {:a} and {:a} give the quotient {:a} and root {:a}",
                            error, x[i], y[i], quotients[i], roots[i]);
    }
  }
}

TEST(ExactDivision, MendsASloppyDeviceAtTheEdges) { expect_exact(edge_pairs()); }

TEST(ExactDivision, MendsASloppyDeviceOnRandomBits) { expect_exact(random_pairs()); }

TEST(ExactDivision, NeedsNoFloat64AndLeavesItAlone) {
  for (const ir::Instruction& each :
       gpu::with_exact_division(quotient_and_root(float32)).instructions) {
    EXPECT_NE(each.type, float64);
  }
  const ir::Program wide = quotient_and_root(float64);
  EXPECT_EQ(ir::print(gpu::with_exact_division(wide)), ir::print(wide));
}

}  // namespace
}  // namespace frit::testing
