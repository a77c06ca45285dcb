// A draw is an element-wise formula of an element's counter and the seed. Both are built from
// constants, which kernels take as arguments. A call that throws leaves its generator as it was.

#include "frit/random.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "graph/tracing.hpp"
#include "math/random.hpp"
#include "ops/primitive.hpp"
#include "ops/random/loop_scope.hpp"
#include "ops/random/stream.hpp"
#include "ops/random/vmap_scope.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"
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

/// Gives its input of int64 positions, once it has seen that none is `kNone`. Kernels cannot throw.
class ChoiceCheck final : public ops::Primitive {
 public:
  static constexpr std::int64_t kNone = -1;

  ChoiceCheck() : Primitive({}, {.is_launch = false, .checks_values = true}) {}

  std::string name() const override { return "check of categorical's rows"; }

  std::vector<ops::TensorType> output_types(const ops::Tensors& positions) const override {
    return {{int64, positions[0].shape()}};
  }

  ops::Tensors batch(std::span<const ops::MaybeBatched> positions, std::int64_t,
                     runtime::Device&) const override {
    return apply({positions[0].tensor});
  }

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override {
    const std::span positions(ops::address_of<const std::int64_t>(inputs[0]),
                              static_cast<std::size_t>(inputs[0].size()));
    if (const auto none = std::ranges::find(positions, kNone); none != positions.end()) {
      fail<ValueError>(
          "categorical: nothing can be drawn from row {} of {}, since its logits hold a NaN or are "
          "all -inf. Leave a finite logit in each row, and look for what made any NaN.",
          none - positions.begin(), positions.size());
    }
    std::ranges::copy(positions, ops::address_of<std::int64_t>(outputs[0]));
  }
};

Tensor draw(std::string_view op, const Distribution& distribution, const Shape& shape, DType dtype,
            const Options& options, std::optional<std::uint64_t> most = std::nullopt) {
  runtime::Device& device =
      options.device ? tensor::Internals::inside(*options.device) : tensor::default_device();
  check_shape(op, shape);
  if (graph::KernelTrace::active() != nullptr) {
    fail<ValueError>(
        "{}: a kernel or an element function is traced once, so a draw inside it would be one "
        "constant for all elements and calls, however the generator has changed since the first "
        "time. Draw outside, and pass it as an argument.",
        op);
  }
  ops::check_holds(op, device, dtype);
  const auto [first, seed] =
      ops::take_draws(options.generator ? *options.generator : default_generator(),
                      static_cast<std::uint64_t>(element_count(shape)), device);
  const Tensor counter = astype(tensor::wrap(graph::make_iota(device, shape)), uint64) + first;
  graph::Nodes inputs{Ref(&tensor::node_of(counter)),
                      graph::make_constant(device, uint64, {}, seed)};
  if (most) inputs.push_back(graph::make_constant(device, uint64, {}, *most));
  return tensor::wrap(graph::make_map(distribution, dtype, shape, std::move(inputs)));
}

Tensor draw_floats(const Distribution& distribution, const Shape& shape, const Options& options) {
  const DType dtype = options.dtype.value_or(default_dtype());
  if (!is_floating(dtype)) ops::reject_dtype(distribution.name(), dtype, is_floating);
  return draw(distribution.name(), distribution, shape, dtype, options);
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
  const Tensor offsets = draw("integers", kIntegers, shape, uint64,
                              {.device = options.device, .generator = options.generator},
                              static_cast<std::uint64_t>(last - first));
  return astype(offsets + static_cast<std::uint64_t>(first), dtype);
}

// With 64 bits to a key, ties are too rare to favour an order.
Tensor permutation(std::int64_t n, const Options& options) {
  check_shape("permutation", {n});
  const DType dtype =
      integer_dtype("permutation", options.dtype, 0, std::max<std::int64_t>(n - 1, 0));
  return astype(argsort(draw("permutation", kIntegers, {n}, uint64, options, ~std::uint64_t{0})),
                dtype);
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
  const Tensor noise =
      draw(kOp, kGumbel, shape, floats, {.device = x.device(), .generator = options.generator});
  const Tensor top = max(x, {.axis = options.axis, .keepdims = true});
  const Tensor best = argmax(below(x, top) + noise, {.axis = options.axis, .keepdims = true});
  if (is_integer(x.dtype())) return astype(squeeze(best, options.axis), dtype);
  const Tensor marked =
      where(top > -std::numeric_limits<double>::infinity(), best, ChoiceCheck::kNone);
  return astype(squeeze(Ref<ChoiceCheck>::make()->apply({marked})[0], options.axis), dtype);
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
