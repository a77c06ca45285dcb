#pragma once

// Inputs on which a function is likely to be at its worst. They are doubles, yet to be rounded.

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "accuracy/ulp.hpp"

namespace frit::accuracy {

/// A function's operands. One that takes a single operand ignores the second.
using Point = std::array<double, 2>;

/// Seeded numbers in the range of a format. The standard's distributions differ between libraries,
/// so only its engine is used.
class Random {
 public:
  Random(const Format& format, std::uint64_t seed) : format_(format), engine_(seed) {}

  const Format& format() const { return format_; }
  /// An integer from 0 to `count` - 1.
  std::size_t below(std::size_t count) { return engine_() % count; }
  /// 1 or -1.
  double sign() { return below(2) == 0 ? 1 : -1; }
  /// Evenly spread.
  double between(double low, double high);
  /// Of either sign, with an exponent evenly spread from `low` to `high`.
  double with_exponent(int low, int high);
  /// Of either sign and any exponent.
  double any() { return with_exponent(format_.min_exponent, format_.max_exponent); }
  /// Sharing any number of leading digits with `x`.
  double near(double x) { return x + x * with_exponent(-format_.digits - 1, -2); }

 private:
  Format format_;
  std::mt19937_64 engine_;
};

/// Where to look for one function's errors.
struct Domain {
  /// Few samples are spent outside these two, where the function is NaN.
  double low = -kInfinity;
  double high = kInfinity;
  /// How far from 0 to sample evenly.
  double reach = 750;
  /// Hard inputs, of either sign, besides those that all functions get.
  std::vector<double> hard{};
  /// For a function of two operands, draws a pair that is hard for it.
  Point (*hard_pair)(Random&) = nullptr;
};

/// Special values, ends of ranges and the domain's hard inputs, each with its neighbours. For two
/// operands, every pair of them.
std::vector<Point> edge_points(const Domain& domain, const Format& format);

/// Points of one kind, which the seed chooses in turn. Kinds are kept apart so that whole vectors
/// skip a formula's rare branches.
std::vector<Point> sampled_points(const Domain& domain, const Format& format, std::uint64_t seed,
                                  int count);

/// Angles near multiples of pi / 4, and powers of two, at which a reduction may change its method.
std::vector<double> hard_angles();

/// Where the normal distribution function saturates, turns subnormal and vanishes.
Domain normal_domain();

/// A base, often near 1 or negative, and an exponent that keeps the power in range or nearly so.
Point with_power_in_range(Random& random);
/// Coordinates whose distance from the origin nearly overflows, or is nearly subnormal.
Point on_extreme_circle(Random& random);
/// Two numbers whose exponentials sum to about 1.
Point logarithms_of_shares(Random& random);
/// A small or moderate number, and a positive factor near 1.
Point with_moderate_factor(Random& random);

}  // namespace frit::accuracy
