#include "support/support.hpp"

namespace frit::testing {
namespace {

/// The product by broadcasting, in float64.
Tensor by_definition(const Tensor& a, const Tensor& b) {
  return sum(expand_dims(astype(a, float64), {.axis = -1}) * expand_dims(b, {.axis = -3}),
             {.axis = -2});
}

TEST(Matmul, MultipliesMatricesAndVectors) {
  for (const DType dtype : {float32, float64, int32}) {
    const auto make = [&](std::initializer_list<int> values) {
      return asarray(values, {.dtype = dtype});
    };
    const Tensor m = reshape(make({1, 2, 3, 4, 5, 6}), {2, 3});
    expect_same(matmul(m, matrix_transpose(m)), reshape(make({14, 32, 32, 77}), {2, 2}));
    expect_same(matmul(m, make({1, 0, -1})), make({-2, -2}));
    expect_same(matmul(make({1, 1}), m), make({5, 7, 9}));
    expect_same(matmul(m[0], m[1]), make({32})[0]);
  }
}

TEST(Matmul, TakesAnyStrides) {
  const Tensor x = normal({4, 20, 20}, 1);
  const std::vector<Tensor> operands{x,
                                     x[1],
                                     matrix_transpose(x),
                                     x[{ellipsis, Slice{.step = -1}}],
                                     x[{Slice{.step = -1}, Slice{.step = -1}}],
                                     broadcast_to(x[0], {4, 20, 20}),
                                     broadcast_to(x[{0, 0}], {20, 20}),
                                     x[{Slice{0, 3}, newaxis}],
                                     exp(x[2]),
                                     ones({20, 20}),
                                     normal({20, 40}, 2)[{Slice{}, Slice{.step = 2}}],
                                     permute_dims(normal({20, 4, 20}, 3), {1, 0, 2})};
  for (const Tensor& a : operands) {
    for (const Tensor& b : operands) {
      const Tensor expected = by_definition(a, b);
      const Tensor product = matmul(a, b);
      ASSERT_EQ(product.shape(), expected.shape());
      EXPECT_LT(max(abs(product - expected)).item<double>(), 1e-4);
    }
  }
}

TEST(Matmul, TakesAxesOfExtentOneOrZero) {
  for (const int rows : {0, 1, 3}) {
    for (const int k : {0, 1, 3}) {
      for (const int columns : {0, 1, 3}) {
        expect_same(matmul(ones({2, rows, k}), ones({2, k, columns})),
                    full({2, rows, columns}, 1.0 * k));
      }
    }
  }
}

TEST(MatmulErrors, NameTheShapesAndTheWayOut) {
  expect_error<ValueError>([] { matmul(ones({32, 784}), ones({128, 784})); },
                           {"matmul", "(32, 784)", "(128, 784)", "784 != 128", "Transpose"});
  expect_error<ValueError>([] { matmul(ones({2, 1, 1}), ones({3, 1, 1})); },
                           {"matmul", "batch", "(2, 1, 1)"});
  expect_error<ValueError>([] { matmul(ones({}), ones({3})); }, {"matmul", "()"});
  expect_error<TypeError>([] { matmul(full({2}, true), full({2}, true)); }, {"matmul", "bool"});
}

}  // namespace
}  // namespace frit::testing
