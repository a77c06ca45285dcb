#include "nn/optim/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace frit::optim {
namespace {

/// Where the cubic through two points has its minimum, within the bounds; or else their middle.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double least, double most) {
  const auto& [left, right] = a.length <= b.length ? std::tie(a, b) : std::tie(b, a);
  const double width = right.length - left.length;
  const double bend = left.derivative + right.derivative - 3 * (right.loss - left.loss) / width;
  const double root = std::sqrt(bend * bend - left.derivative * right.derivative);
  const double found = right.length - width * (right.derivative + root - bend) /
                                          (right.derivative - left.derivative + 2 * root);
  return std::isnan(found) ? (least + most) / 2 : std::clamp(found, least, most);
}

class LineSearcher {
 public:
  LineSearcher(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
               const LineLimits& limits)
      : evaluate_(evaluate), start_(start), limits_(limits) {}

  /// Goes further and further, until a minimum lies behind.
  LinePoint bracket(double length) {
    LinePoint before = start_, point = evaluate_(length);
    for (;; ++tries_) {
      if (!has_fallen(point) || (tries_ > 1 && point.loss >= before.loss))
        return zoom(before, point);
      if (is_flat(point) || tries_ >= limits_.tries) return point;
      if (point.derivative >= 0) return zoom(before, point);
      const double stride = point.length - before.length;
      length = cubic_minimum(before, point, point.length + stride / 100, 10 * point.length);
      before = std::exchange(point, evaluate_(length));
    }
  }

 private:
  bool has_fallen(const LinePoint& point) const {
    constexpr double kLeastShare = 1e-4;
    return point.loss <= start_.loss + kLeastShare * point.length * start_.derivative;
  }

  bool is_flat(const LinePoint& point) const {
    constexpr double kMostShare = 0.9;
    return std::abs(point.derivative) <= -kMostShare * start_.derivative;
  }

  /// Narrows an interval that holds a minimum.
  LinePoint zoom(LinePoint best, LinePoint other) {
    if (other.loss < best.loss) std::swap(best, other);
    for (bool was_near_an_end = false; tries_ < limits_.tries; ++tries_) {
      const auto [least, most] = std::minmax({best.length, other.length});
      if (most - least < limits_.resolution) break;
      // A point near an end narrows it little, so no two such come in a row.
      const double margin = (most - least) / 10;
      double length = cubic_minimum(best, other, least, most);
      const double inside = std::clamp(length, least + margin, most - margin);
      was_near_an_end = length != inside && !was_near_an_end && length != least && length != most;
      if (!was_near_an_end) length = inside;
      LinePoint point = evaluate_(length);
      if (!has_fallen(point) || point.loss >= best.loss) {
        other = std::move(point);
        if (other.loss < best.loss) std::swap(best, other);
        continue;
      }
      if (is_flat(point)) return point;
      if (point.derivative * (other.length - best.length) >= 0) other = best;
      best = std::move(point);
    }
    return best;
  }

  const std::function<LinePoint(double)>& evaluate_;
  const LinePoint& start_;
  LineLimits limits_;
  std::int64_t tries_ = 0;
};

}  // namespace

LinePoint search_line(const std::function<LinePoint(double length)>& evaluate,
                      const LinePoint& start, double first_length, const LineLimits& limits) {
  return LineSearcher(evaluate, start, limits).bracket(first_length);
}

}  // namespace frit::optim
