// The build makes glibc declare its vector functions here (libmvec, within 4 ULP of float64), so
// each loop over a function of the C library calls those. Elsewhere the loops are merely slower.

#include "accuracy/batch.hpp"

#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <optional>

#include "accuracy/angles.hpp"
#include "accuracy/ulp.hpp"
#include "accuracy/vectorised.hpp"

namespace frit::accuracy {
namespace {

template <typename Function, typename... Operands>
Batch map(Function function, const Operands&... operands) {
  Batch result;
  vectorised([&result, function, &operands...] {
    for (int i = 0; i < Batch::kSize; ++i) result.lanes[i] = function(operands.lanes[i]...);
  });
  return result;
}

template <typename Test>
bool all(const Batch& x, Test test) {
  return test(x.lanes[0]) && vectorised([&x, test] {
           std::int64_t count = 0;
           for (const double lane : x.lanes) count += test(lane) ? 1 : 0;
           return count == Batch::kSize;
         });
}

template <double (*function)(double)>
Batch each(const Batch& x) {
  return map([](double lane) { return function(lane); }, x);
}

// Where a function is constant or linear, and so needs no call. That covers most float32 numbers,
// many of which the vector functions would handle one by one.
struct Simple {
  // In float64 it is constant, or NaN, below the one and above the other.
  double low = -kInfinity;
  double high = kInfinity;
  // At 0, if any. Within 2^-40 of 0, the tangent line is off by at most 2^-17 ULP of float32.
  std::optional<double> derivative{};
};

template <double (*function)(double)>
Batch each(const Batch& x, const Simple& simple) {
  if (all(x, [low = simple.low](double lane) { return lane < low; }) ||
      all(x, [high = simple.high](double lane) { return lane > high; }) ||
      all(x, [](double lane) { return std::isnan(lane); })) {
    return function(x.lanes[0]);
  }
  if (simple.derivative && all(x, [](double lane) { return std::abs(lane) < 0x1p-40; })) {
    const double at_zero = function(-0.0);  // Adding -0 keeps the sign of a zero.
    return map([at_zero, derivative = *simple.derivative](
                   double lane) { return at_zero + derivative * lane; },
               x);
  }
  return each<function>(x);
}

// The vector functions also take large angles one by one, so those are reduced here when they share
// a binade, as neighbours do.
bool are_large_angles_of_one_binade(const Batch& x) {
  const int exponent = std::ilogb(x.lanes[0]);
  if (exponent < 10 || exponent > 127) return false;
  const double low = std::ldexp(1.0, exponent);
  return all(x, [low](double lane) { return std::abs(lane) >= low; }) &&
         all_between(x, -2 * low, 2 * low);
}

// sin(x + shift * pi) = (-1)^k sin(f * pi), where x / pi + shift = k + f and |f| <= 1 / 2.
Batch shifted_sine(const Batch& x, double shift) {
  const int last_place = std::ilogb(x.lanes[0]) - 23;
  const double to_integer = std::ldexp(1.0, -last_place);
  const HalfTurns unit = split_half_turns(last_place);
  const auto reduce = [=](double lane) {
    const double count = lane * to_integer;
    const double high = count * unit.high + shift;
    const double middle = count * unit.middle;
    const double k = std::nearbyint(high + middle);
    const double sign = 1 - 2 * std::abs(k - 2 * std::nearbyint(k / 2));
    return sign * std::numbers::pi * (high - k + middle + count * unit.low);
  };
  return each<std::sin>(map(reduce, x));
}

}  // namespace

Batch::Batch(double value) {
  vectorised([this, value] { lanes.fill(value); });
}

Batch operator-(const Batch& x) { return map(std::negate(), x); }
Batch operator+(const Batch& a, const Batch& b) { return map(std::plus(), a, b); }
Batch operator-(const Batch& a, const Batch& b) { return map(std::minus(), a, b); }
Batch operator*(const Batch& a, const Batch& b) { return map(std::multiplies(), a, b); }
Batch operator/(const Batch& a, const Batch& b) { return map(std::divides(), a, b); }

Batch if_positive(const Batch& test, const Batch& a, const Batch& b) {
  return map([](double lane, double yes, double no) { return lane > 0 ? yes : no; }, test, a, b);
}

int count_positive(const Batch& x) {
  return static_cast<int>(vectorised([&x] {
    std::int64_t count = 0;
    for (const double lane : x.lanes) count += lane > 0 ? 1 : 0;
    return count;
  }));
}

bool all_between(const Batch& x, double low, double high) {
  return all(x, [low](double lane) { return lane > low; }) &&
         all(x, [high](double lane) { return lane < high; });
}

Batch copysign(const Batch& a, const Batch& b) {
  return map([](double size, double sign) { return std::copysign(size, sign); }, a, b);
}

Batch abs(const Batch& x) { return each<std::fabs>(x); }
Batch rint(const Batch& x) { return each<std::rint>(x); }
Batch sqrt(const Batch& x) { return each<std::sqrt>(x, {.low = 0}); }
Batch cbrt(const Batch& x) { return each<std::cbrt>(x, {}); }
Batch exp(const Batch& x) { return each<std::exp>(x, {-746, 710, 1}); }
Batch exp2(const Batch& x) { return each<std::exp2>(x, {-1076, 1024, std::numbers::ln2}); }
Batch expm1(const Batch& x) { return each<std::expm1>(x, {-40, 710, 1}); }
Batch log(const Batch& x) { return each<std::log>(x, {.low = 0}); }
Batch log2(const Batch& x) { return each<std::log2>(x, {.low = 0}); }
Batch log10(const Batch& x) { return each<std::log10>(x, {.low = 0}); }
Batch log1p(const Batch& x) { return each<std::log1p>(x, {.low = -1, .derivative = 1}); }
Batch asin(const Batch& x) { return each<std::asin>(x, {-1, 1, 1}); }
Batch acos(const Batch& x) { return each<std::acos>(x, {-1, 1, -1}); }
Batch atan(const Batch& x) { return each<std::atan>(x, {-0x1p54, 0x1p54, 1}); }
Batch sinh(const Batch& x) { return each<std::sinh>(x, {-711, 711, 1}); }
Batch cosh(const Batch& x) { return each<std::cosh>(x, {-711, 711, 0}); }
Batch tanh(const Batch& x) { return each<std::tanh>(x, {-20, 20, 1}); }
Batch asinh(const Batch& x) { return each<std::asinh>(x, {.derivative = 1}); }
Batch acosh(const Batch& x) { return each<std::acosh>(x, {.low = 1}); }
Batch atanh(const Batch& x) { return each<std::atanh>(x, {-1, 1, 1}); }
Batch erf(const Batch& x) { return each<std::erf>(x, {-6, 6, 2 * std::numbers::inv_sqrtpi}); }
Batch erfc(const Batch& x) { return each<std::erfc>(x, {-6, 28, -2 * std::numbers::inv_sqrtpi}); }

Batch sin(const Batch& x) {
  return are_large_angles_of_one_binade(x) ? shifted_sine(x, 0)
                                           : each<std::sin>(x, {.derivative = 1});
}

Batch cos(const Batch& x) {
  return are_large_angles_of_one_binade(x) ? shifted_sine(x, 0.5)
                                           : each<std::cos>(x, {.derivative = 0});
}

Batch tan(const Batch& x) {
  if (!are_large_angles_of_one_binade(x)) return each<std::tan>(x, {.derivative = 1});
  return shifted_sine(x, 0) / shifted_sine(x, 0.5);
}

}  // namespace frit::accuracy
