#include <complex>

#include "support/support.hpp"

namespace frit::testing {
namespace {

using namespace std::complex_literals;
using Single = std::complex<float>;
using Double = std::complex<double>;

TEST(Complex, PromotionKeepsThePrecisionOfTheParts) {
  EXPECT_EQ(result_type(float64, complex64), complex128);
  EXPECT_EQ(result_type(int64, complex64), complex64);
  EXPECT_EQ(asarray(1i).dtype(), complex64);
  EXPECT_EQ((ones({}) * 1i).dtype(), complex64);
  EXPECT_EQ((asarray({1.0}) * 1i).dtype(), complex128);
  EXPECT_EQ(abs(asarray({1i})).dtype(), float64);
}

TEST(Complex, ArithmeticAndParts) {
  const Tensor z = asarray({Double(3, 4), Double(0, -2)});
  expect_same(z * z + 1i, asarray({Double(-7, 25), Double(-4, 1)}));
  EXPECT_EQ((z / Double(0, 2)).to_vector<Double>(), (std::vector{Double(2, -1.5), Double(-1, 0)}));
  expect_same(abs(z), asarray({5.0, 2.0}));
  expect_same(real(z) - imag(conj(z)), asarray({7.0, -2.0}));
  expect_same(where(z == Double(3, 4), 0.5, z), asarray({Double(0.5, 0), Double(0, -2)}));
  EXPECT_EQ(z[0].item<Single>(), Single(3, 4));
  EXPECT_EQ(z.to_vector<bool>(), (std::vector{true, true}));
}

TEST(Complex, ViewsReductionsAndMatmuls) {
  const Tensor m =
      reshape(asarray({Single(1, 1), Single(2, 0), Single(0, 3), Single(4, -1)}), {2, 2});
  expect_same(sum(m, {.axis = 0}), asarray({Single(1, 4), Single(6, -1)}));
  expect_same(mean(m), asarray(Single(1.75, 0.75)));
  expect_same(matrix_transpose(m)[{0, Slice{.step = -1}}] + 0,
              asarray({Single(0, 3), Single(1, 1)}));
  expect_same(matmul(m, m[0]), asarray({Single(4, 2), Single(5, 1)}));
}

TEST(Complex, WhatHasNoMeaningIsRefused) {
  const Tensor z = asarray({1i});
  expect_error<TypeError>([&] { z < z; },
                          {"less", "complex128", "float16, bfloat16, float32, float64."});
  expect_error<TypeError>([&] { max(z); }, {"max", "complex128"});
  expect_error<TypeError>([&] { floor(z); }, {"floor", "complex128"});
  expect_error<TypeError>([&] { astype(z, float32); }, {"astype", "imaginary"});
  expect_error<TypeError>([&] { z.item<double>(); }, {"item", "imaginary"});
  expect_error<TypeError>([] { full({2}, 1i, {.dtype = float32}); }, {"full", "complex"});
  expect_error<TypeError>([&] { grad([](const Tensor& x) { return sum(x); })(z); },
                          {"grad", "real"});
}

TEST(Complex, GradientsFollowPyTorchsConvention) {
  const Tensor z = asarray({Double(3, 4)});
  expect_same(grad([](const Tensor& x) { return sum(real(x * conj(x))); })(z),
              asarray({Double(6, 8)}));
  expect_same(grad([](const Tensor& x) { return sum(imag(x * Double(2, 5))); })(z),
              asarray({Double(5, 2)}));
  expect_same(grad([](const Tensor& x) { return sum(imag(x * Double(2, 5))); })(asarray({1.0})),
              asarray({5.0}));
}

}  // namespace
}  // namespace frit::testing
