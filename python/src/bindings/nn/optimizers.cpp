// Optimisers, for frit/_optimizer.py, which keeps each group's options in a dict. Also clipping and
// schedules.

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <new>

#include "bindings/files.hpp"
#include "bindings/nn/classes.hpp"
#include "frit/evaluation.hpp"
#include "frit/nn/clipping.hpp"
#include "frit/optim.hpp"
#include "internal/long_steps.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

using frit::detail::OptimizerAccess;
using optim::Optimizer;
using Names = std::vector<std::string>;
using Group = nb::typed<nb::dict, nb::str, nb::any>;

/// A schedule is called here, so that no optimiser holds an object of Python's.
template <typename Options>
Options to_group_options(std::string_view op, const Group& group, std::int64_t steps) {
  Options options;
  Call call{op};
  for (const nn::Argument& option : options.arguments().all()) {
    const nb::object given = group[option.name];
    if (std::holds_alternative<optim::Rate*>(option.member) && PyCallable_Check(given.ptr()) != 0) {
      options.lr = [now = to_double(op, given(steps))](std::int64_t /*step*/) { return now; };
    } else {
      assign(call, given, option);
    }
  }
  return options;
}

/// The way back, for the options that a state has brought. A schedule is left out.
Group to_group(const nn::Arguments& options) {
  Group group;
  for (const nn::Argument& option : options.all()) {
    if (const nb::object value = value_of(option); !value.is_none()) group[option.name] = value;
  }
  return group;
}

optim::Parameters parameters_in(std::string_view op, const Group& group, const Names& names) {
  nn::Named<nn::Parameter> named;
  for (nn::Parameter& each : to_parameters(op, nb::object(group["params"])))
    named.emplace_back(names.at(named.size()), std::move(each));
  return named;
}

template <typename Options>
void bind_optimizer(nb::module_& module, const PythonClass& python_class) {
  using Self = optim::OptimizerWith<Options>;
  const char* op = python_class.name;
  module.attr("_optimizers").attr("append")(describe(python_class, Options().arguments()));
  nb::class_<Self, Optimizer>(module, op, nb::is_final())
      .def("__init__",
           [op](Self* self, const Group& group, const Names& names) {
             new (self)
                 Self(parameters_in(op, group, names), to_group_options<Options>(op, group, 0));
           })
      .def("add_group",
           [op](Self& self, const Group& group, const Names& names) {
             self.add_param_group(parameters_in(op, group, names),
                                  to_group_options<Options>(op, group, self.steps()));
           })
      .def("configure",
           [op](Self& self, std::size_t number, const Group& group) {
             self.options(number) = to_group_options<Options>(op, group, self.steps());
           })
      .def("options", [](Self& self, std::size_t number) {
        return to_group(self.options(number).arguments());
      });
}

/// It changes the parameters with the GIL, and then evaluates them without it.
void step(Optimizer& self, Hinted<"Gradients"> gradients) {
  std::vector<Tensor> pending;
  {
    const KeepGil keep_gil;
    for (const nn::Parameter& parameter : self.parameters()) retire(*parameter);
    pending = OptimizerAccess::lazy_step(self, to_gradients("step", gradients));
  }
  without_gil([&] { internal::eval_whole(pending); });
}

/// Clipping by norm evaluates the CPU's gradients, and keeps the GIL. This lets other threads run
/// during the backward pass.
void evaluate_ahead(const Gradients& gradients, const std::vector<nn::Parameter>& parameters) {
  std::vector<Tensor> pending;
  for (const nn::Parameter& each : parameters) {
    if (each->device() != host() || !gradients.contains(each)) continue;
    if (Tensor gradient = gradients[each]; internal::has_value(gradient))
      pending.push_back(std::move(gradient));
  }
  without_gil([&] { eval(pending); });
}

void bind_clipping(nb::module_& module) {
  module.def(
      "clip_grad_norm",
      [](Hinted<"Gradients"> gradients, ParameterList parameters, RealNumber max_norm) {
        constexpr std::string_view kOp = "clip_grad_norm";
        const std::vector<nn::Parameter> list = to_parameters(kOp, parameters);
        const double limit = to_double(kOp, max_norm);
        evaluate_ahead(to_gradients(kOp, gradients), list);
        const KeepGil keep_gil;
        return wrap(nn::clip_grad_norm(to_gradients(kOp, gradients), list, limit));
      },
      "gradients"_a, "parameters"_a, "max_norm"_a,
      "Scales the parameters' gradients so that the Euclidean norm of all together is at most\n"
      "`max_norm`. Returns the norm that they had.");
  module.def(
      "clip_grad_value",
      [](Hinted<"Gradients"> gradients, ParameterList parameters, RealNumber clip_value) {
        constexpr std::string_view kOp = "clip_grad_value";
        const KeepGil keep_gil;
        nn::clip_grad_value(to_gradients(kOp, gradients), to_parameters(kOp, parameters),
                            to_double(kOp, clip_value));
      },
      "gradients"_a, "parameters"_a, "clip_value"_a,
      "Brings each element of the parameters' gradients within `clip_value` of zero.");
  export_function(module, "clip_grad_norm");
  export_function(module, "clip_grad_value");
}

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
}

}  // namespace

Gradients& to_gradients(std::string_view op, nb::handle object) {
  if (!nb::isinstance<Gradients>(object)) {
    fail<TypeError>("{}: expected what frit.backward(loss) gives, but got an object of type {}.",
                    op, class_of(object));
  }
  return nb::cast<Gradients&>(object);
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer")
      .def("step", step)
      .def("inherit", OptimizerAccess::inherit)
      .def_prop_ro("steps", &Optimizer::steps)
      .def("state_dict", [](const Optimizer& self) { return to_dict(self.state_dict()); })
      .def("load_state_dict", [](Optimizer& self, TensorMapping state) {
        const KeepGil keep_gil;
        self.load_state_dict(to_tensor_dict("load_state_dict", state));
      });
  bind_optimizer<optim::SGDOptions>(
      module, {"SGD", "Stochastic gradient descent, with or without momentum.", "Optimizer"});
  bind_optimizer<optim::AdamOptions>(
      module,
      {"Adam", "Kingma and Ba's Adam. Its weight decay is added to the gradient.", "Optimizer"});
  bind_optimizer<optim::AdamWOptions>(
      module,
      {"AdamW",
       "Adam with Loshchilov and Hutter's weight decay, which shrinks the parameter itself.",
       "Adam"});
  bind_clipping(module);
  bind_schedules(module);
}

}  // namespace frit::python
