// Apple's GPUs flush float32 subnormals to zero, also in the middle of a formula.

#include "accuracy/measure.hpp"
#include "accuracy/subject.hpp"
#include "metal/emulated.hpp"
#include "support/runtime_suite.hpp"

namespace frit::testing {
namespace {

using accuracy::Point;

class Flushing : public ::testing::Test {
  void SetUp() override { controls().flushes_subnormals = true; }
  void TearDown() override { controls().flushes_subnormals = false; }
};

bool is_subnormal(long double x) { return x != 0 && std::abs(x) < 0x1p-126; }

/// The worst error on Metal, where neither the operands nor the exact result are subnormal.
accuracy::Worst worst_error(const accuracy::Subject& subject) {
  const accuracy::Reference& reference = subject.reference;
  std::vector<Point> points = edge_points(reference.domain, subject.format);
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const std::vector<Point> more = sampled_points(reference.domain, subject.format, seed, 2048);
    points.insert(points.end(), more.begin(), more.end());
  }
  std::vector<Tensor> operands = subject.operands_at(points);
  const auto a = operands.front().to_vector<float>(), b = operands.back().to_vector<float>();
  for (Tensor& each : operands) each = each.to_device("metal");
  const auto results = subject.call(operands).to_vector<float>();
  accuracy::Worst worst;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const long double exact = reference.formula.extended(a[i], b[i]);
    if (is_subnormal(a[i]) || is_subnormal(b[i]) || is_subnormal(exact)) continue;
    const accuracy::UlpMeasure<long double> error_of(subject.format, reference.floor(a[i]));
    const double error = error_of(results[i], exact);
    if (error > worst.error) worst = {error, {a[i], b[i]}};
  }
  return worst;
}

TEST_F(Flushing, IsEmulated) {
  EXPECT_EQ((full({1}, 0x1p-126, {float32, "metal"}) / 2).item<float>(), 0);
}

TEST_F(Flushing, KeepsEveryErrorBoundBetweenNormalNumbers) {
  for (const auto* op : accuracy::inexact_ops()) {
    for (const accuracy::Reference& reference : accuracy::references_for(op->name())) {
      const accuracy::Worst worst = worst_error({*op, reference, accuracy::Format(float32)});
      EXPECT_THAT(worst.error,
                  ::testing::AllOf(::testing::Ge(0), ::testing::Lt(op->error_bound(float32))))
          << op->name() << " at " << ::testing::PrintToString(worst.input);
    }
  }
}

}  // namespace
}  // namespace frit::testing
