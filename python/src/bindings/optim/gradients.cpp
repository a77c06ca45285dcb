#include <nanobind/stl/vector.h>

#include <new>

#include "bindings/nn/bindings.hpp"
#include "frit/evaluation.hpp"

namespace frit::python {
namespace {

void set_gradient(Gradients& gradients, TensorLike leaf, TensorLike gradient) {
  const TensorArgument tracked("Gradients", leaf);
  gradients.set(*tracked, to_source("Gradients", gradient, *tracked));
}

// An object that stood in for a result of `track` would take writes that were meant for that.
nb::typed<nb::list, Tensor> leaves_in(const Gradients& gradients) {
  nb::typed<nb::list, Tensor> leaves;
  for (const std::uint64_t key : detail::keys_of(gradients)) {
    const nb::object parameter = parameter_with_key(key);
    if (parameter.is_none()) {
      fail<TypeError>(
          "Gradients: it can list only parameters that still exist, and it has another leaf. Look "
          "that up with gradients[x], or take values().");
    }
    leaves.append(parameter);
  }
  return leaves;
}

Returned<"list[tuple[Tensor, Tensor]]"> entries_in(const Gradients& gradients) {
  nb::list entries;
  for (const nb::handle leaf : leaves_in(gradients))
    entries.append(nb::make_tuple(leaf, wrap(gradients[*tensor_in(leaf)])));
  return {entries};
}

void bind_mapping(nb::class_<Gradients>& type) {
  type.def(
          "__init__",
          [](Gradients* self, Hinted<"Mapping[Any, _TensorLike] | Gradients"> entries) {
            Gradients given;
            const nb::object all =
                entries.object.is_none() ? nb::dict() : nb::builtins()["dict"](entries.object);
            for (const auto [leaf, gradient] : nb::cast<nb::dict>(all))
              set_gradient(given, {leaf}, {gradient});
            new (self) Gradients(std::move(given));
          },
          "entries"_a = nb::none(), "With those of a mapping from parameters, or with none at all.")
      .def("__iter__",
           [](const Gradients& self) {
             return Returned<"Iterator[Tensor]">{nb::iter(leaves_in(self))};
           })
      .def("keys", leaves_in, "The parameters, in the order in which they were made.")
      .def("items", entries_in, "Each parameter with its gradient.")
      .def("values", &Gradients::values, "All the gradients, in that order.")
      .def(
          "get",
          [](const Gradients& self, const Tensor& leaf, nb::handle otherwise) {
            return Returned<"Any">{self.contains(leaf) ? nb::object(wrap(self[leaf]))
                                                       : nb::borrow(otherwise)};
          },
          "leaf"_a, "default"_a = nb::none(), "The leaf's gradient, if the loss depends on it.")
      .def(
          "__delitem__", [](Gradients& self, const Tensor& leaf) { self.erase(leaf); },
          "Takes a leaf's gradient out, so that a step leaves it alone.")
      .def("__copy__", [](const Gradients& self) { return self; });
}

void bind_scaling(nb::class_<Gradients>& type, const char* name,
                  Gradients& (Gradients::*scale)(const Operand&)) {
  const auto apply = [scale](Gradients& gradients, nb::handle factor) {
    const Tensor* tensor = tensor_in(factor);
    const KeepGil keep_gil;
    tensor != nullptr ? (gradients.*scale)(*tensor)
                      : (gradients.*scale)(to_double("Gradients", factor));
  };
  using Factor = Hinted<"SupportsFloat">;
  type.def(
          fmt::format("__{}__", name).c_str(),
          [apply](Gradients gradients, Factor factor) {
            apply(gradients, factor);
            return gradients;
          },
          "Scales them all by a number or by a tensor without axes, in float32 or wider.")
      .def(fmt::format("__i{}__", name).c_str(),
           [apply](nb::pointer_and_handle<Gradients> self, Factor factor) {
             apply(*self.p, factor);
             return nb::borrow<nb::typed<nb::object, Gradients>>(self.h);
           });
}

}  // namespace

Gradients& to_gradients(std::string_view op, nb::handle object) {
  if (!nb::isinstance<Gradients>(object)) {
    fail<TypeError>("{}: expected what frit.backward(loss) gives, but got an object of type {}.",
                    op, class_of(object));
  }
  return nb::cast<Gradients&>(object);
}

void bind_gradients(nb::module_& module) {
  nb::class_<Gradients> type(
      module, "Gradients", nb::is_final(),
      "The gradients that `backward` found: a mapping from parameters and results of `track`.");
  bind_mapping(type);
  bind_scaling(type, "mul", &Gradients::operator*=);
  bind_scaling(type, "truediv", &Gradients::operator/=);
  type.attr("__rmul__") = type.attr("__mul__");
  type.attr("__array_ufunc__") = nb::none();  // A NumPy number then leaves the product to it.
  type.def("__setitem__", set_gradient,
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
          "__radd__",
          [](const Gradients& self, int start) {
            if (start != 0)
              fail<TypeError>("Gradients: only other gradients can be added to them.");
            return self;
          },
          nb::is_operator(), "For Python's `sum`, which starts from 0.")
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

}  // namespace frit::python
