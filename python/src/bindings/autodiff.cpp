#include "frit/autodiff.hpp"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>
#include <vector>

#include "bindings/calls.hpp"
#include "frit/autocast.hpp"
#include "interpreter/exit.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

using detail::AxisList;
using detail::Tensors;
using ListFunction = Hinted<"Callable[[list[Tensor]], list[Tensor]]">;
using BatchFunction = Hinted<"Callable[[list[Tensor]], tuple[list[Tensor], list[int | None]]]">;

auto differentiate_callable(Hinted<"Callable[[list[Tensor]], object]"> f, const Tensors& inputs) {
  const auto call = [&](const Tensors& traced) {
    const nb::object result = call_python(f, traced);
    // Any other result has been through NumPy or `float`, and has lost its gradient there.
    if (const Tensor* value = tensor_in(result)) return *value;
    fail<TypeError>("grad: the function must return a tensor, not an object of type {}.",
                    class_of(result));
  };
  return detail::differentiate(call, inputs);
}

/// `f`, which takes a list of tensors that it may keep.
template <typename Result = Tensors>
auto on_copies(nb::handle f) {
  return [f](const Tensors& inputs) { return nb::cast<Result>(call_python(f, inputs)); };
}

/// The flat forms, which frit/_transforms.py gives nested containers.
void bind_transforms(nb::module_& module) {
  module.def("_differentiate", differentiate_callable);
  module.def("_vjp", [](ListFunction f, const Tensors& primals) {
    return detail::flat_vjp(on_copies(f), primals);
  });
  module.def("_jvp", [](ListFunction f, const Tensors& primals, const Tensors& tangents) {
    return detail::flat_jvp(on_copies(f), primals, tangents);
  });
  module.def("_vmap", [](BatchFunction f, const Tensors& inputs, const AxisList& in_axes) {
    return detail::flat_vmap(on_copies<std::pair<Tensors, AxisList>>(f), inputs, in_axes);
  });
  module.def("_checkpoint", [](ListFunction f, const Tensors& inputs) {
    return detail::flat_checkpoint(on_copies(f), inputs);
  });
}

Gradients backward_from(TensorLike loss) {
  if (const Tensor* tensor = tensor_in(loss)) return backward(*tensor);
  fail<TypeError>("backward: the loss must be a tensor, not an object of type {}.", class_of(loss));
}

/// The scopes of one kind that Python has entered on this thread.
template <typename Scope>
std::list<Scope>& open_scopes() {
  thread_local std::list<Scope> open;
  return open;
}

template <typename Scope>
void leave_scope(std::string_view op) {
  if (open_scopes<Scope>().empty()) fail<ValueError>("{}: this thread has no scope to leave.", op);
  open_scopes<Scope>().pop_back();
}

/// For frit/_scopes.py.
void bind_scopes(nb::module_& module) {
  module.def("_enter_no_grad", [] { open_scopes<no_grad>().emplace_back(); });
  module.def("_leave_no_grad", [] { leave_scope<no_grad>("no_grad"); });
  module.def(
      "_enter_autocast",
      [](DTypeLike dtype, const std::optional<std::string>& kind) {
        open_scopes<autocast>().emplace_back(to_optional_dtype("autocast", dtype),
                                             kind.value_or(""));
      },
      "dtype"_a.none(), "device_type"_a.none());
  module.def("_leave_autocast", [] { leave_scope<autocast>("autocast"); });
}

}  // namespace

void bind_autodiff(nb::module_& module) {
  bind_gradients(module);
  bind_scopes(module);
  bind_op(module, "track", track,
          "A new leaf with this value and no history. Results computed from it record theirs, for\n"
          "`backward`.");
  bind_op(module, "stop_gradient", stop_gradient,
          "The same value, through which no gradient flows.");
  module.def(
      "backward", backward_from, nb::sig("def backward(loss: Tensor, /) -> Gradients"),
      "The gradients of a loss of one element with respect to the tracked tensors it comes from."
      "\n\n"
      "Any number of losses may share a forward pass. A `backward` through a later one releases its"
      "\nhistory, so keeping a loss keeps only its value.");
  bind_transforms(module);
}

}  // namespace frit::python
