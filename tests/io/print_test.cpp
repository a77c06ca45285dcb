// The expected texts are NumPy 2.4's for the same arrays.

#include <complex>
#include <limits>
#include <locale>
#include <sstream>

#include "support/support.hpp"

namespace frit::testing {
namespace {

constexpr double kWideNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

TEST(Print, AlignsIntegersAndBools) {
  EXPECT_EQ(to_string(reshape(asarray({1, -20, 300, 4}), {2, 2})),
            "[[  1 -20]\n"
            " [300   4]]");
  EXPECT_EQ(to_string(asarray<std::int8_t>({-128, 65})), "[-128   65]");
  EXPECT_EQ(to_string(asarray({~std::uint64_t{0}})), "[18446744073709551615]");
  EXPECT_EQ(to_string(asarray({true, false})), "[ True False]");
  EXPECT_EQ(to_string(asarray({true})), "[ True]");
}

TEST(Print, AlignsPointsAndKeepsAtMostEightDecimals) {
  EXPECT_EQ(to_string(asarray({1.0, 2.0})), "[1. 2.]");
  EXPECT_EQ(to_string(asarray({0.1F, -12.25F, 3.0F})), "[  0.1  -12.25   3.  ]");
  EXPECT_EQ(to_string(asarray({0.1234567891, 0.999999999})), "[0.12345679 1.        ]");
  EXPECT_EQ(to_string(asarray({0.0, -0.0})), "[ 0. -0.]");
}

TEST(Print, TurnsScientificForLargeSmallOrSpreadValues) {
  EXPECT_EQ(to_string(asarray({1.0, 1000.0})), "[   1. 1000.]");
  EXPECT_EQ(to_string(asarray({1.0, 1001.0})), "[1.000e+00 1.001e+03]");
  EXPECT_EQ(to_string(asarray({99999999.0})), "[99999999.]");
  EXPECT_EQ(to_string(asarray({1e8})), "[1.e+08]");
  EXPECT_EQ(to_string(asarray({999999.0F})), "[999999.]");
  EXPECT_EQ(to_string(asarray({1e6F})), "[1.e+06]");
  EXPECT_EQ(to_string(asarray({1e-4F})), "[0.0001]");
  EXPECT_EQ(to_string(asarray({9e-5, 0.0})), "[9.e-05 0.e+00]");
  EXPECT_EQ(to_string(asarray({1e-100, -1.5})), "[ 1.0e-100 -1.5e+000]");
  EXPECT_EQ(to_string(asarray({1e-45F, 1.2345678F})), "[1.4012985e-45 1.2345678e+00]");
}

TEST(Print, AlignsNanAndInfinity) {
  EXPECT_EQ(to_string(asarray({kWideNan, kInf})), "[nan inf]");
  EXPECT_EQ(to_string(asarray({1.5, -kWideNan, -kInf})), "[ 1.5  nan -inf]");
  EXPECT_EQ(to_string(asarray({1e-10, kWideNan})), "[1.e-10    nan]");
}

TEST(Print, WritesAZeroDimensionalTensorAsANumber) {
  EXPECT_EQ(to_string(asarray(1.0F)), "1.0");
  EXPECT_EQ(to_string(asarray(0.1F)), "0.1");
  EXPECT_EQ(to_string(asarray(-0.0, {.dtype = float64})), "-0.0");
  EXPECT_EQ(to_string(asarray(0.1234567891, {.dtype = float64})), "0.1234567891");
  EXPECT_EQ(to_string(asarray(1e15, {.dtype = float64})), "1000000000000000.0");
  EXPECT_EQ(to_string(asarray(1e16, {.dtype = float64})), "1e+16");
  EXPECT_EQ(to_string(asarray(1e6F)), "1e+06");
  EXPECT_EQ(to_string(asarray(1.5e-5, {.dtype = float64})), "1.5e-05");
  EXPECT_EQ(to_string(asarray(-kInf, {.dtype = float64})), "-inf");
  EXPECT_EQ(to_string(asarray(true)), "True");
  EXPECT_EQ(to_string(asarray(-3)), "-3");
  EXPECT_EQ(repr(asarray(1.0F)), "Tensor(1., dtype=float32)");
  EXPECT_EQ(repr(asarray(true)), "Tensor(True, dtype=bool)");
}

TEST(Print, GivesFloat16TheFewestDigitsThatReadBack) {
  const CreationOptions half{.dtype = float16};
  EXPECT_EQ(to_string(asarray({0.1, -3.14159, 12.0}, half)), "[ 0.1  -3.14 12.  ]");
  EXPECT_EQ(to_string(asarray({65504.0, kWideNan}, half)), "[6.55e+04      nan]");
  EXPECT_EQ(to_string(asarray(999, half)), "999.0");
  EXPECT_EQ(to_string(asarray(1000, half)), "1e+03");
  EXPECT_EQ(to_string(asarray(0x1p-24, half)), "6e-08");
  EXPECT_EQ(to_string(asarray(0.015625, half)), "0.01563");  // 0.01562 is nearer the value below.
  EXPECT_EQ(repr(asarray({0.0, -0.0}, half)), "Tensor([ 0., -0.], dtype=float16)");
}

// NumPy has no bfloat16. These follow from its eight significant bits.
TEST(Print, GivesBfloat16TheFewestDigitsThatReadBack) {
  const CreationOptions half{.dtype = bfloat16};
  EXPECT_EQ(to_string(asarray({0.1, 3.14159, 1.0078125}, half)), "[0.1  3.14 1.01]");
  EXPECT_EQ(to_string(asarray(992, half)), "992.0");
  EXPECT_EQ(to_string(asarray(1e10, half)), "1e+10");
  EXPECT_EQ(to_string(asarray(0x1.fep127, half)), "3.39e+38");
  EXPECT_EQ(to_string(asarray(0x1p-133, half)), "9e-41");
}

TEST(Print, AlignsTheRealAndImaginaryPartsSeparately) {
  using Complex = std::complex<double>;
  const Complex other(1.5, 2.25);
  EXPECT_EQ(to_string(asarray({Complex(0, -0.0), other})), "[0. -0.j   1.5+2.25j]");
  EXPECT_EQ(to_string(asarray({Complex(1, 1e-5), other})), "[1. +1.00e-05j 1.5+2.25e+00j]");
  EXPECT_EQ(to_string(asarray({Complex(kInf, kWideNan), other})), "[inf +nanj 1.5+2.25j]");
  EXPECT_EQ(repr(asarray(Complex(0.1, 1))), "Tensor(0.1+1.j, dtype=complex64)");
}

TEST(Print, WritesAComplexNumberAsPythonDoes) {
  using Complex = std::complex<double>;
  EXPECT_EQ(to_string(asarray(Complex(1, -0.1))), "(1-0.1j)");
  EXPECT_EQ(to_string(asarray(Complex(0, 1))), "1j");
  EXPECT_EQ(to_string(asarray(Complex(-0.0, 1))), "(-0+1j)");
  EXPECT_EQ(to_string(asarray(Complex(1e6, kWideNan))), "(1e+06+nanj)");
  EXPECT_EQ(to_string(asarray(Complex(1e6, 1e-5), {.dtype = complex128})), "(1000000+1e-05j)");
}

TEST(Print, ShowsTheShapeOfAnEmptyTensorInRepr) {
  EXPECT_EQ(to_string(zeros({2, 0})), "[]");
  EXPECT_EQ(repr(zeros({0})), "Tensor([], dtype=float32)");
  EXPECT_EQ(repr(zeros({2, 0})), "Tensor([], shape=(2, 0), dtype=float32)");
}

TEST(Print, SeparatesBlocksWithBlankLines) {
  EXPECT_EQ(to_string(reshape(arange(8), {2, 2, 2})),
            "[[[0 1]\n"
            "  [2 3]]\n"
            "\n"
            " [[4 5]\n"
            "  [6 7]]]");
  EXPECT_EQ(repr(reshape(arange(4.0), {2, 1, 2})),
            "Tensor([[[0., 1.]],\n"
            "\n"
            "        [[2., 3.]]], dtype=float32)");
}

TEST(Print, WrapsAtSeventyFiveColumns) {
  EXPECT_EQ(to_string(arange(26)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            " 24 25]");
  EXPECT_EQ(repr(arange(10, 27)),
            "Tensor([10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,\n"
            "        26], dtype=int64)");
  EXPECT_EQ(repr(reshape(arange(14.0) / 2, {1, 14})),
            "Tensor([[0. , 0.5, 1. , 1.5, 2. , 2.5, 3. , 3.5, 4. , 4.5, 5. , 5.5, 6. ,\n"
            "         6.5]], dtype=float32)");
}

TEST(Print, SummarizesPastAThousandElements) {
  EXPECT_THAT(to_string(arange(1000)), ::testing::HasSubstr(" 500 "));
  EXPECT_EQ(to_string(arange(1001)), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(repr(reshape(arange(1200), {200, 6})),
            "Tensor([[   0,    1,    2,    3,    4,    5],\n"
            "        [   6,    7,    8,    9,   10,   11],\n"
            "        [  12,   13,   14,   15,   16,   17],\n"
            "        ...,\n"
            "        [1182, 1183, 1184, 1185, 1186, 1187],\n"
            "        [1188, 1189, 1190, 1191, 1192, 1193],\n"
            "        [1194, 1195, 1196, 1197, 1198, 1199]], shape=(200, 6), dtype=int64)");
}

TEST(Print, ChoosesTheFormatFromTheElementsShown) {
  EXPECT_EQ(to_string(where(arange(2000) == 1000, 1e20, ones({2000}))), "[1. 1. 1. ... 1. 1. 1.]");
}

TEST(Print, ReadsViewsInPlace) {
  const Tensor x = reshape(asarray({0, 1, 2, 3, 4, 5}), {2, 3});
  EXPECT_EQ(to_string(matrix_transpose(x)[Slice{.step = -2}]),
            "[[2 5]\n"
            " [0 3]]");
  EXPECT_EQ(to_string(broadcast_to(x[{1, 1}], {1LL << 50})), "[4 4 4 ... 4 4 4]");
}

TEST(Print, IgnoresTheLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new German));
  std::ostringstream stream;
  stream << asarray({1234.5}) << asarray({1234});
  std::locale::global(before);
  EXPECT_EQ(stream.str(), "[1234.5][1234]");
}

}  // namespace
}  // namespace frit::testing
