#include "frit/jacobians.hpp"

#include <nanobind/stl/vector.h>

#include "bindings/everyday/bindings.hpp"
#include "interpreter/exit.hpp"

namespace frit::python {

// The flat form, which frit/_jacobians.py gives nested containers.
void bind_jacobians(nb::module_& module) {
  using detail::Mode;
  using detail::Tensors;
  module.def("_jacobian", [](bool is_forward, Hinted<"Callable[[list[Tensor]], list[Tensor]]"> f,
                             const Tensors& inputs, bool holomorphic) {
    const auto call = [&](const Tensors& traced) {
      return nb::cast<Tensors>(call_python(f, traced));
    };
    return detail::flat_jacobian(is_forward ? Mode::kForward : Mode::kReverse, call, inputs,
                                 holomorphic);
  });
}

}  // namespace frit::python
