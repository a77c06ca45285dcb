#include <mpfr.h>

#include <complex>
#include <numbers>

#include "ops/fft/roots_of_unity.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

using ::testing::ElementsAre;
using Spectrum = std::vector<std::complex<double>>;

Spectrum by_definition(const Spectrum& x) {
  Spectrum sums(x.size());
  const double step = -2 * std::numbers::pi / static_cast<double>(x.size());
  for (std::size_t k = 0; k < x.size(); ++k) {
    for (std::size_t j = 0; j < x.size(); ++j)
      sums[k] += x[j] * std::polar(1.0, step * static_cast<double>(j * k % x.size()));
  }
  return sums;
}

TEST(Fft, HasTheseSpellings) {
  using Number = std::complex<float>;
  const Tensor x = asarray({1.0F, 2.0F, 3.0F, 4.0F});
  EXPECT_THAT(fft::rfft(x).to_vector<Number>(), ElementsAre(Number(10), Number(-2, 2), Number(-2)));
  EXPECT_THAT(fft::irfft(fft::rfft(x, {.n = 8}), {.norm = fft::Norm::kForward}).to_vector<float>(),
              ::testing::Pointwise(::testing::FloatNear(1e-5F), {8, 16, 24, 32, 0, 0, 0, 0}));
  EXPECT_THAT(fft::fftshift(fft::fftfreq(4, {.d = 0.25})).to_vector<float>(),
              ElementsAre(-2, -1, 0, 1));
  EXPECT_EQ(fft::stft(x, 4, {.hop_length = 2, .window = fft::hann_window(4)}).shape(),
            Shape({3, 3}));
}

TEST(Fft, GivesTheSumsThatDefineIt) {
  for (const std::int64_t n : {2, 6, 35, 64, 143, 254, 257, 600}) {
    for (const std::int64_t batch : {1, 3, 21}) {
      const Tensor x = random::normal({n, batch}, {.dtype = float64});
      const auto column = [&](const Tensor& all) { return narrow(all, 1, batch - 1, 1); };
      const Tensor expected = reshape(
          asarray(by_definition(astype(column(x), complex128).to_vector<std::complex<double>>())),
          {n, 1});
      const auto error = [](const Tensor& a, const Tensor& b) {
        return max(abs(a - b)).item<double>();
      };
      const Tensor half = fft::rfft(x, {.axis = 0});
      EXPECT_LT(error(column(fft::fft(x, {.axis = 0})), expected), 1e-12) << n;
      EXPECT_LT(error(column(half), narrow(expected, 0, 0, n / 2 + 1)), 1e-12) << n;
      EXPECT_LT(error(fft::irfft(half, {.n = n, .axis = 0}), x), 1e-14) << n;
    }
  }
}

TEST(Fft, HasRootsOfUnityWithinHalfAUnit) {
  mpfr_t angle, exact;
  mpfr_inits2(120, angle, exact, static_cast<mpfr_ptr>(nullptr));
  for (const std::int64_t order : {3, 8, 20, 1009, 4096}) {
    const Spectrum roots =
        ops::roots_of_unity(ops::count_on_host(order), order).to_vector<std::complex<double>>();
    for (std::int64_t k = 0; k < order; ++k) {
      mpfr_set_si(angle, -k, MPFR_RNDN);
      for (const auto& [part, function] :
           {std::pair(roots[k].real(), &mpfr_cosu), std::pair(roots[k].imag(), &mpfr_sinu)}) {
        function(exact, angle, order, MPFR_RNDN);
        mpfr_sub_d(exact, exact, part, MPFR_RNDN);
        const double unit = std::nextafter(std::abs(part), 2.0) - std::abs(part);
        EXPECT_LT(std::abs(mpfr_get_d(exact, MPFR_RNDN)) / unit, 0.501) << k << " of " << order;
      }
    }
  }
  mpfr_clears(angle, exact, static_cast<mpfr_ptr>(nullptr));
}

}  // namespace
}  // namespace frit::testing
