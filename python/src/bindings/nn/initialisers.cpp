// The functions of `frit.nn.init`. Each gives its tensor a new value, and returns that tensor.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/nn/bindings.hpp"
#include "frit/nn/init.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

namespace init = nn::init;
using Filled = Hinted<"_Filled">;

/// Gives the object the value that `make` makes for its tensor.
Returned<"_Filled"> fill(const char* op, nb::handle object, const auto& make) {
  const Tensor* x = tensor_in(object);
  if (x == nullptr)
    fail<TypeError>("{}: expected a tensor, but got an object of type {}.", op, class_of(object));
  const bool is_plain = Py_TYPE(object.ptr()) == tensor_class;
  if (is_plain && is_temporary(object) && frit::internal::is_part_of_another(*x)) {
    fail<ValueError>(
        "{0}: this would fill a temporary, and not the tensor that it was taken from. Pass that "
        "tensor itself, or for a part write x[i] = {0}(frit.empty_like(x[i])).",
        op);
  }
  const no_grad untracked;
  const nb::object target = nb::borrow(object), value = make(*x);
  if (is_plain) {
    target.attr("__setitem__")(nb::ellipsis(), value);
  } else {
    set_mutable_tensor(target, *tensor_in(value));
  }
  return {target};
}

auto fill_constant(const char* op, nb::handle object, nb::handle value) {
  return fill(op, object, [&](const Tensor& /*x*/) {
    return nb::module_::import_("frit._core").attr("full_like")(object, value);
  });
}

/// Binds a function of a shape, some values and the options of a draw.
template <typename... Values>
void bind_draw(
    nb::module_& module, const char* op,
    std::type_identity_t<Tensor (*)(const Shape&, Values..., const random::Options&)> draw,
    const char* summary, const auto&... names) {
  const auto draw_into = [op, draw](Filled object, Values... values, OptionalGenerator generator) {
    return fill(op, object, [&](const Tensor& x) {
      return wrap(draw(x.shape(), values..., {x.dtype(), x.device(), to_generator(op, generator)}));
    });
  };
  module.def(op, draw_into, "tensor"_a, names..., "generator"_a = nb::none(), summary);
}

using FanName = Hinted<"Literal['fan_in', 'fan_out']">;

template <decltype(&init::kaiming_normal) kDraw>
void bind_kaiming(nb::module_& module, const char* op, const char* summary) {
  const auto draw = [](const Shape& shape, double slope, FanName mode,
                       std::string_view nonlinearity, const random::Options& options) {
    const auto fan = choose<init::Fan>("init", "mode", mode,
                                       {{"fan_in", init::Fan::kIn}, {"fan_out", init::Fan::kOut}});
    return kDraw(shape, init::calculate_gain(nonlinearity, slope), fan, options);
  };
  bind_draw<double, FanName, std::string_view>(
      module, op, draw, summary, "a"_a = 0.0, "mode"_a = "fan_in", "nonlinearity"_a = "leaky_relu");
}

}  // namespace

void bind_initialisers(nb::module_& module) {
  module.def(
      "constant_", [](Filled x, Number value) { return fill_constant("constant_", x, value); },
      "tensor"_a, "val"_a, "Every element is `val`.");
  module.def(
      "zeros_", [](Filled x) { return fill_constant("zeros_", x, nb::int_(0)); }, "tensor"_a,
      "Every element is 0.");
  module.def(
      "ones_", [](Filled x) { return fill_constant("ones_", x, nb::int_(1)); }, "tensor"_a,
      "Every element is 1.");
  bind_draw<double, double>(module, "uniform_", init::uniform, "Evenly spread from `a` to `b`.",
                            "a"_a = 0.0, "b"_a = 1.0);
  bind_draw<double, double>(module, "normal_", init::normal, "Normally distributed.",
                            "mean"_a = 0.0, "std"_a = 1.0);
  bind_draw<double, double, double, double>(
      module, "trunc_normal_", init::trunc_normal,
      "Normally distributed, given that they lie from `a` to `b`.", "mean"_a = 0.0, "std"_a = 1.0,
      "a"_a = -init::kTruncation, "b"_a = init::kTruncation);
  bind_draw<double>(
      module, "xavier_uniform_", init::xavier_uniform,
      "Glorot and Bengio's: the variance is gain^2 over the mean of the fan in and the fan out.",
      "gain"_a = 1.0);
  bind_draw<double>(module, "xavier_normal_", init::xavier_normal,
                    "As `xavier_uniform_`, but normally distributed.", "gain"_a = 1.0);
  bind_kaiming<init::kaiming_uniform>(
      module, "kaiming_uniform_",
      "He and others': the variance is calculate_gain(nonlinearity, a)^2 over the fan.");
  bind_kaiming<init::kaiming_normal>(module, "kaiming_normal_",
                                     "As `kaiming_uniform_`, but normally distributed.");
  bind_draw<double>(
      module, "orthogonal_", init::orthogonal,
      "With the later axes joined, orthonormal rows, or columns if those are fewer, times `gain`.",
      "gain"_a = 1.0);
  module.def(
      "calculate_gain",
      [](std::string_view name, std::optional<double> slope) {
        return slope ? init::calculate_gain(name, *slope) : init::calculate_gain(name);
      },
      "nonlinearity"_a, "param"_a = nb::none(),
      "The gain that keeps the variance through it. `param` is a leaky ReLU's slope.");
}

}  // namespace frit::python
