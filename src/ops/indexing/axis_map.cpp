#include "internal/axis_map.hpp"

#include <algorithm>
#include <memory>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::internal {
namespace {

/// The terms as tables of (taps, outputs). An output with fewer terms has the weight 0 in the rest.
struct Taps {
  explicit Taps(const AxisMap& map) {
    std::vector<std::int64_t> filled(map.outputs);
    for (const AxisMap::Term& term : map.terms) count = std::max(count, ++filled[term.output]);
    has_gaps = count * map.outputs != std::ssize(map.terms);
    sources.resize(count * map.outputs);
    weights.resize(sources.size());
    std::ranges::fill(filled, 0);
    for (const auto& [output, input, weight] : map.terms) {
      const std::int64_t place = filled[output]++ * map.outputs + output;
      sources[place] = input;
      weights[place] = weight;
      has_weights |= weight != 1;
    }
  }

  std::int64_t count = 1;
  std::vector<std::int64_t> sources;
  std::vector<double> weights;
  bool has_gaps = false, has_weights = false;
};

Tensor sum_of_taps(const AxisMap& map, const Tensor& x, std::size_t axis) {
  // Up to so many are added by element-wise operations, which fuse with anything.
  constexpr std::int64_t kMostUnrolled = 8;
  const Taps taps(map);
  const Shape line = with_extent(Shape::filled(x.shape().size(), 1), axis, map.outputs);
  const Shape table = replace_axes(line, 0, 0, {taps.count});
  const Tensor sources = reshape(asarray(taps.sources, {int64, x.device()}), table);
  const DType dtype = taps.has_weights ? x.dtype() : float32;
  const Tensor weights =
      reshape(asarray(taps.weights, {dtype, "cpu"}).to_device(x.device()), table);
  const auto weighted = [&](Tensor values, const Tensor& factors) {
    if (taps.has_weights) values = values * factors;
    return taps.has_gaps ? where(factors != 0, values, zeros({}, {x.dtype(), x.device()})) : values;
  };
  if (taps.count > kMostUnrolled) {
    const Tensor terms = weighted(ops::gather_along(expand_dims(x, 0), sources, axis + 1), weights);
    return sum(terms, {.axis = 0, .dtype = x.dtype()});
  }
  Tensor total;
  for (std::int64_t tap = 0; tap < taps.count; ++tap) {
    const Tensor term = weighted(ops::gather_along(x, sources[tap], axis), weights[tap]);
    total = tap == 0 ? term : total + term;
  }
  return total;
}

}  // namespace

void AxisMap::check_size(std::string_view op, double terms) {
  constexpr std::int64_t kMostTerms = std::int64_t{1} << 28;
  if (terms <= kMostTerms) return;
  fail<ValueError>(
      "{}: one axis would take {:.0f} terms, and the limit is {}. Work on it in pieces.", op, terms,
      kMostTerms);
}

AxisMap AxisMap::transposed() const {
  AxisMap other{outputs, inputs, terms};
  for (Term& term : other.terms) std::swap(term.input, term.output);
  return other;
}

Tensor AxisMap::apply(const Tensor& x, std::int64_t axis) const {
  const std::size_t own = normalize_axis("AxisMap", axis, x.shape());
  const Shape shape = with_extent(x.shape(), own, outputs);
  Tensor result = x.size() == 0 || outputs == 0 ? zeros(shape, {x.dtype(), x.device()})
                                                : sum_of_taps(*this, tensor::detached(x), own);
  if (tensor::reasons_of(x).levels == 0) return result;
  const auto back = std::make_shared<const AxisMap>(transposed());
  return tensor::recorded_linear(std::move(result), x, [=](const Tensor& cotangent, const Shape&) {
    return astype(back->apply(astype(cotangent, widened(cotangent.dtype())), axis),
                  cotangent.dtype());
  });
}

}  // namespace frit::internal
