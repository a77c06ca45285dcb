// Optimisers, for frit/_optimizer.py, which keeps each group's options in a dict.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <new>

#include "bindings/files.hpp"
#include "bindings/nn/classes.hpp"
#include "bindings/optim/optimizers.hpp"
#include "internal/long_steps.hpp"
#include "interpreter/exit.hpp"

namespace frit::python {
namespace {

using frit::detail::OptimizerAccess;
using optim::Optimizer;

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
    const nb::object value = value_of(option);
    if (!value.is_none() || !std::holds_alternative<optim::Rate*>(option.member))
      group[option.name] = value;
  }
  return group;
}

template <typename Options, typename Self = optim::OptimizerWith<Options>>
void bind_optimizer(nb::module_& module, const PythonClass& python_class) {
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

/// A step by a closure. Parameters get new values only between its calls, and with the GIL.
auto minimize(Optimizer& self, Hinted<"Callable[[], Tensor]"> closure) {
  const auto retire_all = [&] {
    for (const nn::Parameter& parameter : self.parameters()) retire(*parameter);
  };
  const KeepGil keep_gil;
  return wrap(self.step([&] {
    const nb::object loss = call_python(closure);
    retire_all();
    if (const Tensor* tensor = tensor_in(loss)) return *tensor;
    fail<TypeError>("step: the closure must return the loss, not an object of type {}.",
                    class_of(loss));
  }));
}

}  // namespace

optim::Parameters parameters_in(std::string_view op, const Group& group, const Names& names) {
  nn::Named<nn::Parameter> named;
  for (nn::Parameter& each : to_parameters(op, nb::object(group["params"])))
    named.emplace_back(names.at(named.size()), std::move(each));
  return named;
}

void take_step(Optimizer& self, Hinted<"Gradients"> gradients) {
  std::vector<Tensor> pending;
  {
    const KeepGil keep_gil;
    for (const nn::Parameter& parameter : self.parameters()) retire(*parameter);
    pending = OptimizerAccess::lazy_step(self, to_gradients("step", gradients));
  }
  without_gil([&] { internal::eval_whole(pending); });
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer")
      .def("step", take_step)
      .def("minimize", minimize)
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
  bind_optimizer<optim::RMSpropOptions>(
      module,
      {"RMSprop", "Tieleman and Hinton's RMSprop, which divides by a running root mean square.",
       "Optimizer"});
  bind_optimizer<optim::AdagradOptions>(
      module,
      {"Adagrad",
       "Duchi et al.'s Adagrad, which divides by the root of the sum of all squares so far.",
       "Optimizer"});
  bind_optimizer<optim::AdafactorOptions>(
      module, {"Adafactor",
               "Shazeer and Stern's Adafactor, whose state for a matrix is one row and one column.",
               "Optimizer"});
  bind_optimizer<optim::LionOptions>(
      module, {"Lion", "Chen et al.'s Lion, which moves each element by the sign of its momentum.",
               "Optimizer"});
  bind_optimizer<optim::MuonOptions>(
      module,
      {"Muon",
       "Jordan et al.'s Muon, which orthogonalises each matrix's momentum. It takes only matrices.",
       "Optimizer"});
  bind_optimizer<optim::LBFGSOptions, optim::LBFGS>(
      module,
      {"LBFGS", "Nocedal's limited-memory BFGS. Its `step` takes a closure that returns the loss.",
       "Optimizer"});
  for (const auto bind : {bind_custom_optimizer, bind_schedules, bind_scaler, bind_averaging})
    bind(module);
}

}  // namespace frit::python
