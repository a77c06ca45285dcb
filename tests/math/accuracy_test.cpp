// Holds each function to the bound that the op table states, on a sample of what `./dev accuracy`
// checks.

#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "accuracy/measure.hpp"
#include "accuracy/report.hpp"
#include "accuracy/subject.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using accuracy::kInfinity;

const ElementwiseOp& op_named(const std::string& name) {
  for (const ElementwiseOp* op : elementwise_ops()) {
    if (op->name() == name) return *op;
  }
  throw std::invalid_argument("no op is named " + name);
}

std::vector<std::string> inexact_names() {
  std::vector<std::string> names;
  for (const ElementwiseOp* op : accuracy::inexact_ops()) names.emplace_back(op->name());
  return names;
}

class Accuracy : public ::testing::TestWithParam<std::string> {};

// It also fails for an op that has no reference.
TEST_P(Accuracy, IsWithinTheStatedBound) {
  const auto effort = full_run() ? accuracy::Effort{.samples = 1 << 19, .sweep_stride = 61}
                                 : accuracy::Effort{.samples = 1 << 15, .sweep_stride = 2039};
  for (const accuracy::Finding& finding : accuracy::measure(op_named(GetParam()), effort))
    EXPECT_TRUE(finding.holds()) << describe(finding);
}

void expect_same_bits_when_compiled(const accuracy::Subject& subject) {
  const accuracy::Domain& domain = subject.reference.domain;
  std::vector<accuracy::Point> points = edge_points(domain, subject.format);
  for (int seed = 0; seed < 8; ++seed) {
    const auto sample = sampled_points(domain, subject.format, seed, 2048);
    points.insert(points.end(), sample.begin(), sample.end());
  }
  const std::vector<Tensor> operands = subject.operands_at(points);
  const auto bits_with = [&](runtime::Jit jit) {
    const Configuration configuration({.jit = jit});
    return bits_of(subject.call(operands));
  };
  EXPECT_TRUE(bits_with(runtime::Jit::kOff) == bits_with(runtime::Jit::kAlways))
      << subject.format.dtype;
}

TEST_P(Accuracy, CompiledCodeGivesTheSameBits) {
  if (!has_compiler()) GTEST_SKIP() << "this build has no compiler";
  for (const accuracy::Reference& reference : accuracy::references_for(GetParam())) {
    for (const DType dtype : {float32, float64})
      expect_same_bits_when_compiled({op_named(GetParam()), reference, accuracy::Format(dtype)});
  }
}

INSTANTIATE_TEST_SUITE_P(Math, Accuracy, ::testing::ValuesIn(inexact_names()),
                         [](const auto& test) { return test.param; });

// An error bound alone would allow a neighbour of these values.
TEST(ExactValues, AreMetExactly) {
  struct Case {
    std::string name;
    double x;
    double y;
  };
  const std::vector<Case> cases{
      {"exp", 0, 1},
      {"exp", -1e4, 0},
      {"cos", 0, 1},
      {"tanh", kInfinity, 1},
      {"tanh", -kInfinity, -1},
      {"tanh", 0x1p-70, 0x1p-70},
      {"erf", kInfinity, 1},
      {"erf", -kInfinity, -1},
      {"sin", 0x1p-70, 0x1p-70},
      {"gelu", 100, 100},
      {"gelu", -100, 0},
      {"lgamma", 1, 0},
      {"lgamma", 2, 0},
      {"erfcx", 0, 1},
      {"ndtr", 0, 0.5},
      {"ndtri", 0.5, 0},
      {"logit", 0.5, 0},
      {"sinc", 0, 1},
      {"sinc", 3, 0},
      {"i0", 0, 1},
  };
  for (const DType dtype : {float32, float64}) {
    for (const auto& [name, x, y] : cases) {
      const Tensor input = asarray(x, {.dtype = dtype});
      EXPECT_EQ(op_named(name).call(std::array{Operand(input)}).item<double>(), y)
          << dtype << " " << name << "(" << x << ")";
    }
  }
}

// The measure, as the sweep and as the samples use it.
template <typename Wide>
class UlpMeasure : public ::testing::Test {
 public:
  const accuracy::UlpMeasure<Wide> error{accuracy::Format(float32), 0};
};
using WideTypes = ::testing::Types<double, long double>;
TYPED_TEST_SUITE(UlpMeasure, WideTypes, );

TYPED_TEST(UlpMeasure, CountsInTheLastPlaceOfTheExactValue) {
  EXPECT_EQ(this->error(1 + 0x1p-23, 1), 1);
  EXPECT_EQ(this->error(1, 1 - 0x1p-25), 0.5);
  EXPECT_EQ(this->error(0, 0x3p-149), 3);
  EXPECT_EQ(accuracy::UlpMeasure<TypeParam>(accuracy::Format(float32), 1)(-0x1p-23, 0x1p-23), 2);
}

TYPED_TEST(UlpMeasure, AllowsInfinityOnlyNearOverflow) {
  EXPECT_EQ(this->error(kInfinity, kInfinity), 0);
  EXPECT_EQ(this->error(-kInfinity, -0x1p200), 0);
  EXPECT_EQ(this->error(kInfinity, 0x1.fffffap127), 3);
  EXPECT_GT(this->error(0x1.fffffep127, 0x1p129), 1e6);
  EXPECT_EQ(this->error(0x1.fffffep127, kInfinity), kInfinity);
}

TYPED_TEST(UlpMeasure, RefusesWrongSignsAndNans) {
  EXPECT_EQ(this->error(0.0, -0.0), kInfinity);
  EXPECT_EQ(this->error(kInfinity, -kInfinity), kInfinity);
  EXPECT_EQ(this->error(accuracy::kNan, 1), kInfinity);
  EXPECT_EQ(this->error(1, accuracy::kNan), kInfinity);
  EXPECT_EQ(this->error(accuracy::kNan, -accuracy::kNan), 0);
}

// Another op, with one result replaced.
class Spoiled : public ElementwiseOp {
 public:
  Spoiled(const ElementwiseOp& op, double input, double result)
      : op_(op), input_(input), result_(result) {}

  std::string_view name() const override { return op_.name(); }
  std::string_view summary() const override { return op_.summary(); }
  std::span<const Parameter> parameters() const override { return op_.parameters(); }
  bool takes(DType dtype) const override { return op_.takes(dtype); }
  double error_bound(DType dtype) const override { return op_.error_bound(dtype); }
  Tensor call(std::span<const Operand> operands) const override {
    return where(operands[0] == input_, result_, op_.call(operands));
  }

 private:
  const ElementwiseOp& op_;
  double input_;
  double result_;
};

TEST(Measuring, FindsASingleWrongResult) {
  const Spoiled op(op_named("erf"), 0.5, 0.53);
  const auto findings = accuracy::measure(op, {.samples = 1, .sweep_stride = 1 << 16});
  ASSERT_FALSE(findings.empty());
  for (const accuracy::Finding& finding : findings) {
    EXPECT_FALSE(finding.holds()) << describe(finding);
    EXPECT_THAT(finding.worst.input, ::testing::ElementsAre(0.5));
  }
}

}  // namespace
}  // namespace frit::testing
