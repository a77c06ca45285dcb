#include "frit/autodiff.hpp"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <list>
#include <vector>

#include "bindings/calls.hpp"
#include "frit/evaluation.hpp"
#include "interpreter/exit.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// Python's `no_grad`. The scopes belong to the thread, so one object serves any number of blocks.
struct NoGradContext {
  static std::list<no_grad>& scopes() {
    thread_local std::list<no_grad> open;
    return open;
  }
};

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

void bind_gradients(nb::module_& module) {
  nb::class_<Gradients>(module, "Gradients", nb::is_final(), "The gradients that `backward` found.")
      .def(nb::init<>(), "None at all, to add others to.")
      .def(
          "__setitem__",
          [](Gradients& gradients, TensorLike leaf, TensorLike gradient) {
            const TensorArgument tracked("Gradients", leaf);
            gradients.set(*tracked, to_source("Gradients", gradient, *tracked));
          },
          nb::sig("def __setitem__(self, leaf: Tensor, gradient: _TensorLike, /) -> None"),
          "Replaces the gradient for a parameter or a result of `track`.")
      .def(
          "__add__",
          [](Gradients total, Gradients other) {
            without_gil([&] { total += other; });
            return total;
          },
          nb::is_operator(),
          "With those of another loss. The sums are evaluated, which frees what they are made of.")
      .def(
          "__iadd__",
          [](nb::pointer_and_handle<Gradients> total, const Gradients& other) {
            const std::vector<Tensor> sums = [&] {
              const KeepGil keep_gil;  // So that no other thread's sum is lost.
              return detail::add_lazily(*total.p, other);
            }();
            without_gil([&] { eval(sums); });
            return nb::borrow<nb::typed<nb::object, Gradients>>(total.h);
          },
          nb::is_operator(), "The same, into this object.")
      .def(
          "__getitem__",
          [](const Gradients& gradients, TensorLike leaf) {
            return wrap(gradients[*TensorArgument("backward", leaf)]);
          },
          nb::sig("def __getitem__(self, leaf: Tensor, /) -> Tensor"),
          "The gradient for such a leaf: zeros if the loss does not depend on it.")
      .def("__contains__", &Gradients::contains, "Whether the loss depends on this leaf.")
      .def("__len__", &Gradients::size);
}

Gradients backward_from(TensorLike loss) {
  if (const Tensor* tensor = tensor_in(loss)) return backward(*tensor);
  fail<TypeError>("backward: the loss must be a tensor, not an object of type {}.", class_of(loss));
}

void bind_no_grad(nb::module_& module) {
  nb::class_<NoGradContext>(module, "no_grad", nb::is_final(),
                            "Within `with no_grad():` this thread records no history, except in\n"
                            "transforms started there.")
      .def(nb::init<>())
      .def("__enter__", [](const NoGradContext&) { NoGradContext::scopes().emplace_back(); })
      .def(
          "__exit__",
          [](const NoGradContext&, const nb::args&) {
            if (NoGradContext::scopes().empty()) {
              fail<ValueError>("no_grad: this thread has no scope to leave.");
            }
            NoGradContext::scopes().pop_back();
          },
          nb::sig("def __exit__(self, *exception: object) -> None"));
}

}  // namespace

void bind_autodiff(nb::module_& module) {
  bind_gradients(module);
  bind_no_grad(module);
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
