// A draw is an element-wise formula of an element's counter and the seed. Both are built from
// constants, which kernels take as arguments. A call that throws leaves its generator as it was.

#include "frit/random.hpp"

#include <algorithm>
#include <limits>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "math/random.hpp"
#include "ops/random/draws.hpp"
#include "ops/random/loop_scope.hpp"
#include "ops/random/stream.hpp"
#include "ops/random/vmap_scope.hpp"
#include "ops/shared.hpp"
#include "ops/value_checks.hpp"
#include "tensor/history.hpp"

namespace frit::random {
namespace {

// A distribution's operands are the counter, the seed and, for integers, the largest of them.
using Distribution = ops::BareFormula;

template <lang::Value (*kTransform)(const math::Block& bits, DType dtype)>
math::Element sample(ops::Elements operands, DType result) {
  const math::Block bits = math::random_block(operands[0].re, operands[1].re);
  return math::make_element(result, kTransform(bits, result));
}

const Distribution kUniform("uniform", sample<math::uniform_from>);
const Distribution kNormal("normal", sample<math::normal_from>);
const Distribution kGumbel("gumbel", sample<math::gumbel_from>);
const Distribution kIntegers("integers", [](ops::Elements operands, DType result) {
  const math::Block bits = math::random_block(operands[0].re, operands[1].re);
  return math::make_element(result, math::integer_from(bits, operands[2].re));
});

Tensor draw_floats(const Distribution& distribution, const Shape& shape, const Options& options) {
  const DType dtype = options.dtype.value_or(default_dtype());
  if (!is_floating(dtype)) ops::reject_dtype(distribution.name(), dtype, is_floating);
  const auto [counter, seed] = take_counters(distribution.name(), shape, dtype, options);
  return ops::apply_formula(distribution, dtype, shape, counter, seed);
}

Tensor draw_integers(std::string_view op, const Shape& shape, std::uint64_t most,
                     const Options& options) {
  const Counters counters = take_counters(op, shape, uint64, options);
  return integers_up_to(counters, asarray(most, {uint64, counters.seed.device()}));
}

/// The dtype for a result that runs from `low` to `high`.
DType integer_dtype(std::string_view op, std::optional<DType> given, Scalar low, Scalar high) {
  const DType dtype = given.value_or(int64);
  if (!is_integer(dtype)) ops::reject_dtype(op, dtype, is_integer);
  ops::checked(op, low, dtype);
  ops::checked(op, high, dtype);
  return dtype;
}

__extension__ using Wide = __int128;

Wide as_bound(Scalar bound) {
  if (is_inexact(bound.held_as()))
    fail<TypeError>("integers: the bounds must be integers, but one is the float {}.", bound);
  return bound.held_as() == int64 ? Wide{bound.as<std::int64_t>()}
                                  : Wide{bound.as<std::uint64_t>()};
}

/// `x - top` as floats, for a `top` that is no less. Large logits would swallow the noise, and
/// large integers lose their differences as floats.
Tensor below(const Tensor& x, const Tensor& top) {
  if (is_floating(x.dtype())) return where(x == top, 0, x - top);
  return -astype(astype(top, uint64) - astype(x, uint64), float32);
}

}  // namespace

Tensor integers_up_to(const Counters& counters, const Tensor& most) {
  const auto& [counter, seed] = counters;
  return ops::apply_formula(kIntegers, uint64, counter.shape(), counter, seed, most);
}

Tensor gumbel_noise(const Counters& counters, DType dtype) {
  const auto& [counter, seed] = counters;
  return ops::apply_formula(kGumbel, dtype, counter.shape(), counter, seed);
}

Tensor uniform(const Shape& shape, const Options& options) {
  return draw_floats(kUniform, shape, options);
}

Tensor normal(const Shape& shape, const Options& options) {
  return draw_floats(kNormal, shape, options);
}

Tensor integers(Scalar low, Scalar high, const Shape& shape, const IntegersOptions& options) {
  const Wide first = as_bound(low);
  const Wide last = as_bound(high) - (options.endpoint ? 0 : 1);
  if (last < first) {
    fail<ValueError>("integers: there is none from {} up to {}. The lower bound comes first.", low,
                     high);
  }
  const DType dtype = integer_dtype("integers", options.dtype, low,
                                    decode(static_cast<Bits>(last), last < 0 ? int64 : uint64));
  const Tensor offsets = draw_integers("integers", shape, static_cast<std::uint64_t>(last - first),
                                       {.device = options.device, .generator = options.generator});
  return astype(offsets + static_cast<std::uint64_t>(first), dtype);
}

// With 64 bits to a key, ties are too rare to favour an order.
Tensor permutation(std::int64_t n, const Options& options) {
  check_shape("permutation", {n});
  const DType dtype =
      integer_dtype("permutation", options.dtype, 0, std::max<std::int64_t>(n - 1, 0));
  return astype(argsort(draw_integers("permutation", {n}, ~std::uint64_t{0}, options)), dtype);
}

// The largest logit after Gumbel noise is added has just that distribution.
Tensor categorical(const Tensor& logits, const CategoricalOptions& options) {
  constexpr std::string_view kOp = "categorical";
  const Shape& shape = logits.shape();
  const std::int64_t choices = shape[normalize_axis(kOp, options.axis, shape)];
  if (choices == 0)
    fail<ValueError>("categorical: axis {} of shape {} has nothing to choose.", options.axis,
                     shape);
  ops::check_real(kOp, logits.dtype());
  const DType dtype = integer_dtype(kOp, options.dtype, 0, choices - 1);
  const DType floats = logits.dtype() == float64 ? float64 : float32;
  const Tensor x = asarray(tensor::detached(logits),
                           {is_integer(logits.dtype()) ? logits.dtype() : floats, options.device});
  const Tensor noise = gumbel_noise(
      take_counters(kOp, shape, floats, {.device = x.device(), .generator = options.generator}),
      floats);
  const Tensor top = max(x, {.axis = options.axis, .keepdims = true});
  const Tensor best = argmax(below(x, top) + noise, {.axis = options.axis, .keepdims = true});
  if (is_integer(x.dtype())) return astype(squeeze(best, options.axis), dtype);
  const Tensor checked = ops::checked_positions(
      where(top > -std::numeric_limits<double>::infinity(), best, -1), "categorical's rows",
      "categorical: nothing can be drawn from row {} of {}, since its logits hold a NaN or are all "
      "-inf. Leave a finite logit in each row, and look for what made any NaN.");
  return astype(squeeze(checked, options.axis), dtype);
}

}  // namespace frit::random

namespace frit::ops {

Draws take_draws(const random::Generator& generator, std::uint64_t count, runtime::Device& device) {
  const auto [first, seed] = LoopScope::reserve(generator, count * VmapScope::batch_size(), device);
  const Tensor element = VmapScope::position(device);
  return {element.defined() ? first + element * count : first, seed};
}

Tensor uniform_at(const Tensor& counters, const Tensor& seed) {
  return apply_formula(random::kUniform, float32, counters.shape(), counters, seed);
}

}  // namespace frit::ops
