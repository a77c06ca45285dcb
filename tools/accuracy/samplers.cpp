#include "accuracy/samplers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "accuracy/angles.hpp"

namespace frit::accuracy {
namespace {

using std::numbers::ln2, std::numbers::pi, std::numbers::sqrt2;

// Where formulas change their method, and where results overflow, turn subnormal or saturate.
std::vector<double> landmarks(const Domain& domain, const Format& format) {
  std::vector<double> marks{0.5, 1, 2, 3, sqrt2, sqrt2 / 2, sqrt2 - 1, 1 - sqrt2 / 2, ln2, ln2 / 2};
  marks.push_back(format.largest);
  for (const int exponent : {format.min_exponent, 1 - format.max_exponent, -format.digits,
                             format.digits, format.max_exponent + 1}) {
    const double size = std::abs(exponent);
    marks.insert(marks.end(),
                 {std::fmin(std::exp2(exponent), format.largest), std::exp2(exponent / 2.0), size,
                  size + 1, size * ln2, (size + 1) * ln2, (size + 1) * ln2 / 2});
  }
  marks.insert(marks.end(), domain.hard.begin(), domain.hard.end());
  std::erase_if(marks, [&](double mark) { return mark > format.largest; });
  std::ranges::sort(marks);
  marks.erase(std::unique(marks.begin(), marks.end()), marks.end());
  return marks;
}

constexpr int kKinds = 8;

double draw_number(Random& random, const Domain& domain, const std::vector<double>& marks,
                   int kind) {
  const int digits = random.format().digits;
  const auto within = [&](double reach) {
    return random.between(std::max(-reach, domain.low), std::min(reach, domain.high));
  };
  switch (kind) {
    case 0: return random.any();
    case 1: return within(1);
    case 2: return within(4);
    case 3: return within(domain.reach);
    case 4: return random.with_exponent(-digits - 2, digits + 2);
    case 5: return random.with_exponent(-6, 5);
    case 6: return std::copysign(random.near(1), random.sign());
    default: {
      const double size = random.near(marks[random.below(marks.size())]);
      return random.sign() * size;
    }
  }
}

Point draw_single(Random& random, const Domain& domain, const std::vector<double>& marks,
                  int kind) {
  double x = 0;
  for (int attempt = 0; attempt < 4; ++attempt) {
    x = draw_number(random, domain, marks, kind);
    if (x >= domain.low && x <= domain.high) break;
  }
  return {x, 0};
}

Point draw_pair(Random& random, const Domain& domain, const std::vector<double>& marks, int kind) {
  if (kind > 4) return domain.hard_pair(random);
  const auto any_kind = [&] {
    return draw_number(random, domain, marks, static_cast<int>(random.below(kKinds)));
  };
  const int digits = random.format().digits;
  const double a = any_kind();
  switch (kind) {
    case 0: return {a, any_kind()};
    case 1: return {a, a * random.with_exponent(-digits - 2, digits + 2)};
    case 2: return {a, a * random.with_exponent(-3, 2)};
    case 3: return {a, random.near(a * random.sign())};
    default: return {random.between(-4, 4), random.between(-domain.reach, domain.reach)};
  }
}

}  // namespace

double Random::between(double low, double high) {
  return static_cast<double>(low + (high - low) * (engine_() * 0x1p-64L));
}

double Random::with_exponent(int low, int high) {
  const int exponent = low + static_cast<int>(below(high - low + 1));
  const double size = std::ldexp(between(1, 2), exponent);
  return sign() * size;
}

std::vector<Point> edge_points(const Domain& domain, const Format& format) {
  const bool pairs = domain.hard_pair != nullptr;
  const int steps = pairs ? 1 : 3;
  std::vector<double> values{0.0, -0.0, kInfinity, -kInfinity, kNan, -kNan};
  for (const double mark : landmarks(domain, format)) {
    const double centre = format.round(mark);
    for (int step = -steps; step <= steps; ++step) {
      // Below a power of two the numbers are twice as dense.
      const double x =
          centre + step * format.spacing(step < 0 ? std::nextafter(centre, 0) : centre);
      values.insert(values.end(), {x, -x});
    }
  }
  std::vector<Point> points;
  for (const double a : values) {
    if (!pairs) points.push_back({a, 0});
    for (std::size_t i = 0; pairs && i < values.size(); ++i) points.push_back({a, values[i]});
  }
  return points;
}

std::vector<Point> sampled_points(const Domain& domain, const Format& format, std::uint64_t seed,
                                  int count) {
  Random random(format, seed);
  const std::vector<double> marks = landmarks(domain, format);
  const auto draw = domain.hard_pair != nullptr ? draw_pair : draw_single;
  std::vector<Point> points(count);
  for (Point& point : points) point = draw(random, domain, marks, static_cast<int>(seed % kKinds));
  return points;
}

std::vector<double> hard_angles() {
  std::vector<double> angles = nearest_to_right_angles();
  angles.push_back(16367173 * 0x1p72);  // The float32 that is closest to a multiple of pi / 2.
  for (int exponent = 2; exponent < 64; ++exponent) angles.push_back(std::exp2(exponent));
  // Even multiples cancel, and odd ones lie between two quadrants.
  for (double k = 1; k < 0x1p50; k = std::ceil(k * 1.05)) angles.push_back(k * pi / 4);
  return angles;
}

Domain normal_domain() { return {.reach = 39, .hard = {0.7518, 5.4, 8.3, 13.1, 14.3, 37.6, 38.6}}; }

Point with_power_in_range(Random& random) {
  const Format& format = random.format();
  const std::array bases{random.near(1), random.between(0.5, 2), std::abs(random.any())};
  const std::array logarithms{random.between(format.min_exponent - 1, format.max_exponent + 1),
                              random.near(format.max_exponent + 1),
                              random.between(format.min_exponent - 2, 2 - format.max_exponent)};
  const double base = format.round(bases[random.below(bases.size())]);
  const double exponent = logarithms[random.below(logarithms.size())] / std::log2(base);
  if (random.below(4) == 0) return {-base, std::nearbyint(exponent)};
  return {base, exponent};
}

Point on_extreme_circle(Random& random) {
  const Format& format = random.format();
  const std::array half_radii{random.near(format.largest / 2), random.near(format.smallest_normal),
                              random.with_exponent(format.min_exponent, -format.max_exponent),
                              random.near(std::sqrt(format.largest) / 2), random.any()};
  const double half_radius = half_radii[random.below(half_radii.size())];
  const double angle = random.between(-pi, pi);
  return {half_radius * std::sin(angle) * 2, half_radius * std::cos(angle) * 2};
}

Point logarithms_of_shares(Random& random) {
  const double share = std::abs(random.with_exponent(-12, -1));
  return {std::log(share), random.near(std::log1p(-share))};
}

Point with_moderate_factor(Random& random) {
  return {random.with_exponent(-12, 4), std::abs(random.with_exponent(-4, 3))};
}

}  // namespace frit::accuracy
