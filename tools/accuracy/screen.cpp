#include "accuracy/screen.hpp"

#include <algorithm>
#include <numeric>

#include "frit/frit.hpp"

namespace frit::accuracy {
namespace {

constexpr int kGroup = 4096;

// MPFR sees this many of a group's worst points, and as many others as a check on long double.
constexpr std::size_t kConfirmed = 4;

std::vector<double> widened(const Tensor& x) { return astype(x, float64).to_vector<double>(); }

Worst screen(const Subject& subject, const std::vector<Tensor>& operands, std::size_t confirmed) {
  const std::vector<double> first = widened(operands.front());
  const std::vector<double> second = widened(operands.back());
  const std::vector<double> results = widened(subject.call(operands));
  std::vector<double> errors(results.size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const UlpMeasure<long double> error_of(subject.format, subject.reference.floor(first[i]));
    errors[i] = error_of(results[i], subject.reference.formula.extended(first[i], second[i]));
  }

  std::vector<std::size_t> order(errors.size());
  std::iota(order.begin(), order.end(), 0);
  confirmed = std::min(confirmed, order.size());
  std::ranges::partial_sort(order, order.begin() + confirmed, std::greater(),
                            [&](std::size_t i) { return errors[i]; });
  Worst worst{.count = std::ssize(errors)};
  for (std::size_t rank = 0; rank < std::min(2 * confirmed, order.size()); ++rank) {
    const std::size_t i = order[rank];
    worst.merge(subject.confirm({first[i], second[i]}, results[i], errors[i]));
  }
  return worst;
}

std::int64_t groups_in(std::int64_t count) { return (count + kGroup - 1) / kGroup; }

}  // namespace

Worst screen_edges(const Subject& subject) {
  const std::vector<Point> points = edge_points(subject.reference.domain, subject.format);
  // Angles and pairs have tens of thousands of edge cases; all other lists go to MPFR whole.
  const std::size_t confirmed = points.size() <= kGroup ? kGroup : 16 * kConfirmed;
  return worst_of(groups_in(std::ssize(points)), [&](std::int64_t group) {
    const auto rest = std::span(points).subspan(group * kGroup);
    const auto some = rest.first(std::min<std::size_t>(kGroup, rest.size()));
    return screen(subject, subject.operands_at(some), confirmed);
  });
}

Worst screen_samples(const Subject& subject, std::int64_t count) {
  return worst_of(groups_in(count), [&](std::int64_t group) {
    const auto points = sampled_points(subject.reference.domain, subject.format, group, kGroup);
    return screen(subject, subject.operands_at(points), kConfirmed);
  });
}

Worst screen_all_patterns(const Subject& subject) {
  return worst_of(groups_in(1 << 16), [&](std::int64_t group) {
    std::vector<std::uint16_t> patterns(kGroup);
    std::iota(patterns.begin(), patterns.end(), group * kGroup);
    const Tensor x =
        copy_from({.data = patterns.data(), .dtype = subject.format.dtype, .shape = {kGroup}});
    return screen(subject, {x}, kConfirmed);
  });
}

}  // namespace frit::accuracy
