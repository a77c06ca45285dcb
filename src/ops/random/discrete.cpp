// The Bernoulli and Poisson distributions, and choices among items.

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frit/creation.hpp"
#include "frit/functions.hpp"
#include "frit/indexing.hpp"
#include "frit/reduction.hpp"
#include "frit/sampling.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "math/distributions.hpp"
#include "ops/primitive.hpp"
#include "ops/random/draws.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"
#include "tensor/history.hpp"

namespace frit::random {
namespace {

/// Probabilities are whole multiples of 1 over this, so their sums and comparisons are exact.
constexpr double kCertainty = 0x1p62;

const ops::BareFormula kPoisson("poisson", [](ops::Elements operands, DType result) {
  return math::Element{result, math::poisson_from(operands[0].re, operands[1].re, operands[2].re)};
});

/// A plain number, which must lie from 0 to `most`.
double number_up_to(std::string_view op, std::string_view name, Scalar given, double most) {
  const auto number = given.as<double>();
  if (!(number >= 0 && number <= most))
    fail<ValueError>("{}: {} must be from 0 to {:.3g}, not {}.", op, name, most, given);
  return number;
}

/// The first items of Fisher and Yates's shuffle, along the last axis, from the place that each is
/// swapped with. Only the places that have changed are stored, so any number of items will do.
class PartialShuffle final : public ops::Primitive {
 public:
  std::string name() const override { return "partial shuffle"; }

  std::vector<ops::TensorType> output_types(const ops::Tensors& places) const override {
    return {{int64, places[0].shape()}};
  }

  ops::Tensors batch(std::span<const ops::MaybeBatched> places, std::int64_t,
                     runtime::Device&) const override {
    return apply({places[0].tensor});
  }

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override {
    const auto* places = ops::address_of<const std::int64_t>(inputs[0]);
    auto* items = ops::address_of<std::int64_t>(outputs[0]);
    const std::int64_t size = inputs[0].size(), count = inputs[0].shape().back();
    std::unordered_map<std::int64_t, std::int64_t> moved;
    const auto item_at = [&](std::int64_t place) -> std::int64_t& {
      return moved.try_emplace(place, place).first->second;
    };
    for (std::int64_t i = 0; i < size; ++i) {
      if (i % count == 0) moved.clear();
      items[i] = std::exchange(item_at(places[i]), item_at(i % count));
    }
  }
};

Tensor distinct_integers(std::int64_t n, std::int64_t count, const Options& options) {
  if (count > n / 4) return permutation(n, options)[Slice{0, count}];
  const Counters counters = take_counters("choice", {count}, int64, options);
  const Tensor place = ops::positions_in(counters.seed, {count});
  const Tensor ahead = integers_up_to(counters, astype(n - 1 - place, uint64));
  return Ref<PartialShuffle>::make()->apply({place + astype(ahead, int64)})[0];
}

/// The weights, at most 1. Evaluation checks them.
Tensor relative_weights(const Tensor& p) {
  const Tensor top = max(p);
  return ops::required(
      p / top, logical_and(logical_and(min(p) >= 0, top > 0), isfinite(top)), "choice's weights",
      "choice: the weights p must be finite and at least 0, and not all 0. Look for "
      "what made any NaN.");
}

Tensor weighted_integers(const Tensor& p, const Shape& shape, const Options& options) {
  const Counters counters = take_counters("choice", shape, int64, options);
  const Tensor weights = relative_weights(p);
  const Tensor ends = cumulative_sum(astype(weights * (kCertainty / sum(weights)), int64));
  const Tensor points = integers_up_to(counters, astype(ends[-1] - 1, uint64));
  return searchsorted(ends, astype(points, int64), {.side = Side::kRight});
}

// The largest logarithms after Gumbel noise is added come in the order of successive draws.
Tensor distinct_weighted_integers(const Tensor& p, std::int64_t count, const Options& options) {
  const Counters counters = take_counters("choice", p.shape(), p.dtype(), options);
  const Tensor weights = relative_weights(p);
  return ops::required(topk(log(weights) + gumbel_noise(counters, p.dtype()), count).indices,
                       count_nonzero(weights) >= count, "choice's count",
                       "choice: fewer of the weights p are above 0 than there are draws without "
                       "replacement. Draw fewer, or with replacement.");
}

void check_choice(std::int64_t n, const Shape& shape, const ChoiceOptions& options) {
  check_shape("choice", shape);
  const std::int64_t count = element_count(shape);
  if (n < 0 || (n == 0 && count > 0))
    fail<ValueError>("choice: nothing can be drawn from {} items.", n);
  if (!options.replace && count > n) {
    fail<ValueError>(
        "choice: {} items are too few for {} draws without replacement. Draw fewer, or with "
        "replacement.",
        n, count);
  }
  if (!options.p) return;
  refuse_gradient("choice", *options.p);
  if (options.p->shape() != Shape{n}) {
    fail<ValueError>(
        "choice: p must have a weight for each of the {} items, not the shape {}. For a row of "
        "weights for each draw, use categorical.",
        n, options.p->shape());
  }
}

Tensor chosen_positions(std::int64_t n, const Shape& shape, const ChoiceOptions& options) {
  check_choice(n, shape, options);
  const Placement placement("choice", {options.p ? Operand(*options.p) : Operand(0)}, {},
                            {.device = options.device, .generator = options.generator});
  const std::int64_t count = element_count(shape);
  if (count == 0) return zeros(shape, {int64, placement.options.device});
  if (!options.p) {
    return options.replace
               ? integers(0, n, shape, {.device = options.device, .generator = options.generator})
               : reshape(distinct_integers(n, count, placement.options), shape);
  }
  const Tensor p = tensor::detached(placement.tensor_of(*options.p, widened(placement.floats)));
  return options.replace ? weighted_integers(p, shape, placement.options)
                         : reshape(distinct_weighted_integers(p, count, placement.options), shape);
}

}  // namespace

Tensor bernoulli(const Operand& p, const Shape& shape, const Options& options) {
  constexpr std::string_view kOp = "bernoulli";
  const Placement placement(kOp, {p}, shape, options);
  const DType dtype = options.dtype.value_or(bool_);
  refuse_gradient(kOp, p);
  Tensor threshold;
  if (p.tensor() == nullptr) {
    threshold = placement.tensor_of(
        static_cast<std::uint64_t>(number_up_to(kOp, "p", p.scalar(), 1) * kCertainty), uint64);
  } else {
    const Tensor own = placement.tensor_of(p, widened(placement.floats));
    threshold =
        ops::required(astype(own * kCertainty, uint64), logical_and(own >= 0, own <= 1),
                      "bernoulli's probabilities",
                      "bernoulli: p must be from 0 to 1, but an element is outside that or NaN. "
                      "For logits, apply sigmoid first.");
  }
  const Counters counters = take_counters(kOp, placement.shape, dtype, placement.options);
  const Tensor most = placement.tensor_of(static_cast<std::uint64_t>(kCertainty) - 1, uint64);
  return astype(integers_up_to(counters, most) < threshold, dtype);
}

Tensor poisson(const Operand& lam, const Shape& shape, const Options& options) {
  constexpr std::string_view kOp = "poisson";
  constexpr double kMostMean = 0x1p62;
  const Placement placement(kOp, {lam}, shape, options);
  const DType dtype = options.dtype.value_or(int64);
  if (!is_integer(dtype)) ops::reject_dtype(kOp, dtype, is_integer);
  refuse_gradient(kOp, lam);
  DType floats = widened(placement.floats);
  // Past this, float32 would move the mean by more than 2^-8 deviations.
  if (lam.tensor() == nullptr && number_up_to(kOp, "lam", lam.scalar(), kMostMean) > 0x1p32)
    floats = float64;
  Tensor mean = tensor::detached(placement.tensor_of(lam, floats));
  if (lam.tensor() != nullptr) {
    mean = ops::required(
        mean, logical_and(mean >= 0, mean <= kMostMean), "poisson's means",
        "poisson: lam must be from 0 to 2^62, but an element is outside that or NaN.");
  }
  const auto [counter, seed] = take_counters(kOp, placement.shape, floats, placement.options);
  const Tensor counts = ops::apply_formula(kPoisson, int64, placement.shape, counter, seed, mean);
  if (size_of(dtype) == size_of(int64)) return astype(counts, dtype);
  return ops::required(astype(counts, dtype), counts <= highest_of(dtype), "poisson's counts",
                       "poisson: a count does not fit the dtype. Use a wider one.");
}

Tensor choice(std::int64_t n, const Shape& shape, const ChoiceOptions& options) {
  normalize_axis("choice", options.axis, Shape{n});
  return chosen_positions(n, shape, options);
}

Tensor choice(const Tensor& a, const Shape& shape, const ChoiceOptions& options) {
  const std::int64_t n = a.shape()[normalize_axis("choice", options.axis, a.shape())];
  if (options.p && !options.device) ops::check_same_device("choice", a, *options.p);
  ChoiceOptions placed = options;
  placed.device = options.device.value_or(a.device());
  return take(a.to_device(*placed.device), chosen_positions(n, shape, placed),
              {.axis = options.axis});
}

}  // namespace frit::random
