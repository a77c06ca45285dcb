// Starting values like a given tensor, for frit/nn/init.py.

#include <nanobind/stl/string_view.h>

#include "bindings/nn/bindings.hpp"
#include "bindings/random.hpp"
#include "frit/nn/init.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;
namespace init = nn::init;

random::Options like(const Tensor& x, nb::handle generator) {
  return {x.dtype(), x.device(), to_generator("init", generator)};
}

/// Binds a function of a shape, some numbers and the options of a draw.
template <typename... Numbers>
void bind_draw(nb::module_& module, const char* name, auto draw, auto... names) {
  module.def(
      name,
      [draw](const Tensor& x, OptionalGenerator generator, Numbers... numbers) {
        return wrap(draw(x.shape(), numbers..., like(x, generator)));
      },
      "x"_a, "generator"_a.none(), names...);
}

auto by_fan(decltype(&init::kaiming_normal) draw) {
  return [draw](const Shape& shape, double gain, nb::handle mode, const random::Options& options) {
    return draw(shape, gain,
                choose<init::Fan>("init", "mode", mode,
                                  {{"fan_in", init::Fan::kIn}, {"fan_out", init::Fan::kOut}}),
                options);
  };
}

}  // namespace

void bind_initialisers(nb::module_& module) {
  bind_draw<double, double>(module, "uniform", init::uniform, "low"_a, "high"_a);
  bind_draw<double, double>(module, "normal", init::normal, "mean"_a, "deviation"_a);
  bind_draw<double, double, double, double>(module, "trunc_normal", init::trunc_normal, "mean"_a,
                                            "deviation"_a, "low"_a, "high"_a);
  bind_draw<double>(module, "xavier_uniform", init::xavier_uniform, "gain"_a);
  bind_draw<double>(module, "xavier_normal", init::xavier_normal, "gain"_a);
  bind_draw<double, nb::handle>(module, "kaiming_uniform", by_fan(init::kaiming_uniform), "gain"_a,
                                "mode"_a);
  bind_draw<double, nb::handle>(module, "kaiming_normal", by_fan(init::kaiming_normal), "gain"_a,
                                "mode"_a);
  module.def("calculate_gain", init::calculate_gain);
}

}  // namespace frit::python
