// What goes beside an optimiser, for frit/_grad_scaler.py and frit/_averaged_model.py.

#include <nanobind/stl/optional.h>

#include <new>

#include "bindings/files.hpp"
#include "bindings/optim/optimizers.hpp"

namespace frit::python {

void bind_scaler(nb::module_& module) {
  using optim::GradScaler;
  const auto on_gradients = [](auto method) {
    return
        [method](GradScaler& self, const optim::Optimizer& optimizer, Hinted<"Gradients"> given) {
          const KeepGil keep_gil;
          return (self.*method)(optimizer, to_gradients("GradScaler", given));
        };
  };
  nb::class_<GradScaler>(module, "GradScaler", nb::is_final())
      .def("__init__",
           [](GradScaler* self, double scale, double growth, double backoff, std::int64_t interval,
              bool enabled) { new (self) GradScaler({scale, growth, backoff, interval, enabled}); })
      .def("scale", [](const GradScaler& self,
                       TensorLike loss) { return wrap(self.scale(to_tensor("GradScaler", loss))); })
      .def("unscale", on_gradients(&GradScaler::unscale))
      .def("prepare_step", on_gradients(&GradScaler::prepare_step))
      .def("update", &GradScaler::update)
      .def("get_scale", &GradScaler::get_scale)
      .def("state_dict", [](const GradScaler& self) { return to_dict(self.state_dict()); })
      .def("load_state_dict", [](GradScaler& self, TensorMapping state) {
        self.load_state_dict(to_tensor_dict("load_state_dict", state));
      });
}

void bind_averaging(nb::module_& module) {
  constexpr std::string_view kOp = "AveragedModel";
  module.def(
      "start_average",
      [=](nb::handle average, std::optional<double> decay, bool use_buffers) {
        Mirror own(kOp, average);
        const KeepGil keep_gil;
        own.retire_values();
        frit::detail::start_average(own, {decay, use_buffers});
      },
      "average"_a, "decay"_a.none(), "use_buffers"_a);
  module.def(
      "update_average",
      [=](nb::handle average, nb::handle count, nb::handle model, std::optional<double> decay,
          bool use_buffers) {
        Mirror own(kOp, average);
        const Mirror other(kOp, model);
        const nn::Buffer updates = to_buffer(kOp, count);
        const KeepGil keep_gil;
        own.retire_values();
        retire(*updates);
        frit::detail::update_average(own, updates, other, {decay, use_buffers});
      },
      "average"_a, "count"_a, "model"_a, "decay"_a.none(), "use_buffers"_a);
}

}  // namespace frit::python
