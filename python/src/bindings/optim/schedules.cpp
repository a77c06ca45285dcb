// For frit/optim.py, which gives these their defaults and lets them be pickled.

#include <nanobind/stl/function.h>

#include "bindings/optim/optimizers.hpp"

namespace frit::python {

void bind_schedules(nb::module_& module) {
  module.def("cosine", optim::cosine, "peak"_a, "steps"_a, "final"_a);
  module.def(
      "warm_up",
      [](std::int64_t steps, Hinted<"float | Callable[[int], float]"> then) {
        if (PyCallable_Check(then.object.ptr()) == 0)
          return optim::warm_up(steps, to_double("warm_up", then));
        return optim::warm_up(steps, nb::cast<optim::Schedule>(then.object));
      },
      "steps"_a, "then"_a);
  module.def("step_decay", optim::step_decay);
  module.def("exponential", optim::exponential);
  module.def("linear_schedule", [](double lr, double start, double end, std::int64_t steps) {
    return optim::linear(lr, {start, end, steps});
  });
  module.def("one_cycle", [](double peak, std::int64_t steps, double rising, Hinted<"str"> strategy,
                             double start, double end, bool three_phase) {
    using optim::Annealing;
    const auto shape =
        choose<Annealing>("one_cycle", "anneal_strategy", strategy,
                          {{"cos", Annealing::kCosine}, {"linear", Annealing::kLinear}});
    return optim::one_cycle(peak, steps, {rising, shape, start, end, three_phase});
  });
}

}  // namespace frit::python
