// The draws of `frit.random` that have parameters.

#include "frit/sampling.hpp"

#include <array>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

/// The arguments that end each signature.
struct DrawArguments {
  DrawArguments(std::string_view own_op, nb::handle given_shape, nb::handle dtype,
                nb::handle device, nb::handle generator)
      : op(own_op),
        shape(to_shape(op, given_shape)),
        options{to_optional_dtype(op, dtype), to_optional_device(op, device),
                to_generator(op, generator)} {}

  /// A list of floats keeps its digits for a draw in double precision.
  nb::object with_digits(nb::handle object) const {
    if (options.dtype != float64 || !is_list_or_tuple(object)) return nb::borrow(object);
    return wrap(to_tensor(op, object, {float64, options.device}));
  }
  /// Plain numbers stay plain.
  OperandList parameters(auto... objects) const {
    return OperandList(op, nb::make_tuple(with_digits(objects)...));
  }
  random::ScaleOptions with_scale(const Operand& scale) const {
    return {scale, options.dtype, options.device, options.generator};
  }

  std::string_view op;
  Shape shape;
  random::Options options;
};

template <Literal kName, Tensor (*kDraw)(const Operand&, const Shape&, const random::Options&)>
auto draw_discrete(TensorLike parameter, Integers shape, DTypeLike dtype, DeviceLike device,
                   OptionalGenerator generator) {
  const DrawArguments given(kName.characters, shape, dtype, device, generator);
  return wrap(kDraw(given.parameters(parameter)[0], given.shape, given.options));
}

auto draw_exponential(Integers shape, TensorLike scale, DTypeLike dtype, DeviceLike device,
                      OptionalGenerator generator) {
  const DrawArguments given("exponential", shape, dtype, device, generator);
  return wrap(random::exponential(given.shape, given.with_scale(given.parameters(scale)[0])));
}

auto draw_gamma(TensorLike a, Integers shape, TensorLike scale, DTypeLike dtype, DeviceLike device,
                OptionalGenerator generator) {
  const DrawArguments given("gamma", shape, dtype, device, generator);
  const OperandList parameters = given.parameters(a, scale);
  return wrap(random::gamma(parameters[0], given.shape, given.with_scale(parameters[1])));
}

auto draw_beta(TensorLike a, TensorLike b, Integers shape, DTypeLike dtype, DeviceLike device,
               OptionalGenerator generator) {
  const DrawArguments given("beta", shape, dtype, device, generator);
  const OperandList parameters = given.parameters(a, b);
  return wrap(random::beta(parameters[0], parameters[1], given.shape, given.options));
}

auto draw_choice(TensorLike a, Integers shape, bool replace, TensorLike p, Integer axis,
                 DeviceLike device, OptionalGenerator generator) {
  constexpr std::string_view kOp = "choice";
  const DrawArguments given(kOp, shape, nb::none(), device, generator);
  const std::array both{a.object, p.object};
  random::ChoiceOptions options{
      replace, {}, to_integer(kOp, axis), given.options.device, given.options.generator};
  if (!p.object.is_none()) options.p = *TensorArgument(kOp, p, both);
  if (tensor_in(a) == nullptr && !is_sequence(a))
    return wrap(random::choice(to_integer(kOp, a), given.shape, options));
  return wrap(random::choice(*TensorArgument(kOp, a, both), given.shape, options));
}

auto draw_vectors(TensorLike mean, TensorLike cov, Integers shape, DTypeLike dtype,
                  DeviceLike device, OptionalGenerator generator) {
  constexpr std::string_view kOp = "multivariate_normal";
  const DrawArguments given(kOp, shape, dtype, device, generator);
  const nb::object own_mean = given.with_digits(mean), own_cov = given.with_digits(cov);
  const std::array<nb::handle, 2> both{own_mean, own_cov};
  return wrap(random::multivariate_normal(*TensorArgument(kOp, own_mean, both),
                                          *TensorArgument(kOp, own_cov, both), given.shape,
                                          given.options));
}

}  // namespace

void bind_distributions(nb::module_& module) {
  const auto shape = "shape"_a = nb::tuple();
  const auto dtype = "dtype"_a = nb::none(), device = "device"_a = nb::none(),
             generator = "generator"_a = nb::none();
  module.def("bernoulli", draw_discrete<"bernoulli", random::bernoulli>, "p"_a = 0.5, shape,
             nb::kw_only(), dtype, device, generator,
             "True with the probability `p`, which broadcasts to the shape.");
  module.def(
      "poisson", draw_discrete<"poisson", random::poisson>, "lam"_a, shape, nb::kw_only(), dtype,
      device, generator,
      "Counts of the Poisson distribution with the mean `lam`, which broadcasts to the shape.");
  module.def(
      "exponential", draw_exponential, shape, nb::kw_only(), "scale"_a = 1.0, dtype, device,
      generator,
      "Exponentially distributed floats with the mean `scale`, which broadcasts to the shape.");
  module.def("gamma", draw_gamma, "a"_a, shape, nb::kw_only(), "scale"_a = 1.0, dtype, device,
             generator,
             "Floats of the gamma distribution with the shape parameter `a`, times `scale`. Both\n"
             "broadcast to the shape, and gradients reach both.");
  module.def(
      "beta", draw_beta, "a"_a, "b"_a, shape, nb::kw_only(), dtype, device, generator,
      "Floats from 0 to 1 of the beta distribution. `a` and `b` broadcast to the shape, and\n"
      "gradients reach both.");
  module.def(
      "choice", draw_choice, "a"_a, shape, nb::kw_only(), "replace"_a = true, "p"_a = nb::none(),
      "axis"_a = 0, device, generator,
      "Slices of `a` along an axis, or integers below `a`. `p` holds a weight for each, and is\n"
      "divided by its sum. Without replacement, each is drawn in turn from those left.");
  module.def(
      "multivariate_normal", draw_vectors, "mean"_a, "cov"_a, shape, nb::kw_only(), dtype, device,
      generator,
      "Normally distributed vectors along a new last axis. The leading axes of `mean` and `cov`\n"
      "broadcast to the shape. The covariance may be singular, and gradients reach both.");
}

}  // namespace frit::python
