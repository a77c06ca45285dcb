// tests/python/ops/quantized checks the values against the gguf package. These run the kernels on
// ragged shapes, which is what the sanitizers need to see.

#include "support/support.hpp"

namespace frit::testing {
namespace {

double relative_distance(const Tensor& found, const Tensor& expected) {
  return sqrt(sum(square(found - expected)) / sum(square(expected))).item<double>();
}

TEST(Quantized, EveryFormatStaysNearTheFloats) {
  for (const auto& [name, block_size, block_bytes] : quantized_formats()) {
    const Tensor weight = normal({35, 3 * block_size}, 1);
    const QuantizedTensor q = quantize(weight, name);
    EXPECT_EQ(q.nbytes(), block_bytes * 3 * 35);
    // The error halves with each bit.
    const double bits = 8.0 * static_cast<double>(block_bytes) / static_cast<double>(block_size);
    EXPECT_LT(relative_distance(dequantize(q), weight), 2.5 * std::exp2(-bits)) << name;
  }
}

TEST(Quantized, BothMatmulsAgreeWithTheValuesOnRaggedShapes) {
  for (const auto& [name, block_size, block_bytes] : quantized_formats()) {
    for (const auto& [rows, outputs, blocks] :
         {std::array<std::int64_t, 3>{1, 33, 1}, {1, 64, 17}, {7, 5, 2}, {262, 70, 3}}) {
      const QuantizedTensor q = quantize(normal({outputs, blocks * block_size}, 2), name);
      const Tensor x = normal({rows, blocks * block_size}, 3), values = dequantize(q);
      eval(values);
      const Tensor exact = matmul(x, matrix_transpose(values));
      EXPECT_LT(relative_distance(nn::linear(x, q), exact), 0.01) << name;
      expect_same(matmul(x, matrix_transpose(dequantize(q))), exact);
      expect_same(matmul(exact, dequantize(q)), matmul(exact, values));
    }
  }
}

}  // namespace
}  // namespace frit::testing
