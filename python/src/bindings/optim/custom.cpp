// The core of an optimiser that is written in Python. It holds no object of Python's: its rule
// comes with each step. frit/_custom_optimizer.py turns options and states into the tensors that it
// keeps.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/files.hpp"
#include "bindings/optim/optimizers.hpp"
#include "internal/long_steps.hpp"
#include "interpreter/exit.hpp"

namespace frit::python {
namespace {

class CustomOptimizer : public optim::Optimizer {
 public:
  CustomOptimizer() : Optimizer("Optimizer", {.is_open = true}) {}

  void add_parameters_of(const Group& group, const Names& names) {
    add_parameters(parameters_in(name(), group, names), options_.size());
    options_.emplace_back();
  }

  TensorDict& options(std::size_t group) { return options_.at(group); }

  void step_by(nb::handle rule, Hinted<"Gradients"> gradients) {
    rule_ = rule;
    take_step(*this, gradients);
  }

  // The next three are for a subclass that overrides `step`, and keeps the states itself.

  std::vector<StateDict> states() {
    std::vector<StateDict> all;
    for (const Entry& entry : entries()) all.push_back(to_dict(entry.state));
    return all;
  }

  void set_state(std::size_t number, TensorMapping state) {
    Entry& entry = entries().at(number);
    entry.state = to_tensor_dict(name(), state);
    entry.count = entry.state.empty() ? 0 : std::max<std::int64_t>(steps(), 1);
  }

  void finish_step(const std::vector<Tensor>& results) {
    count_step();
    without_gil([&] { internal::eval_whole(results); });
  }

 private:
  const optim::Rate& checked_rate(std::size_t /*group*/) const override { return unused_rate_; }
  TensorDict saved_options(std::size_t group) const override { return options_[group]; }

  void load_options(const std::vector<TensorDict>& groups) override {
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (const auto& [key, value] : groups[group]) options_[group].set(key, value);
    }
  }

  void apply(std::size_t group, optim::Update& update) const override {
    const nb::object result =
        call_python(rule_, group, wrap(update.value), wrap(update.gradient), to_dict(update.state));
    update.value = *tensor_in(nb::object(result[0]));
    update.state = to_tensor_dict(name(), nb::object(result[1]));
  }

  optim::Rate unused_rate_ = 0.0;
  std::vector<TensorDict> options_;
  nb::handle rule_;
};

}  // namespace

void bind_custom_optimizer(nb::module_& module) {
  using Self = CustomOptimizer;
  nb::class_<Self, optim::Optimizer>(module, "CustomOptimizer")
      .def(nb::init<>())
      .def("add_parameters_of", &Self::add_parameters_of)
      .def("numbers", [](Self& self, std::size_t group) { return to_dict(self.options(group)); })
      .def("set_numbers",
           [](Self& self, std::size_t group, TensorMapping numbers) {
             self.options(group) = to_tensor_dict("Optimizer", numbers);
           })
      .def("step_by", &Self::step_by)
      .def("states", &Self::states)
      .def("set_state", &Self::set_state)
      .def("finish_step", &Self::finish_step);
}

}  // namespace frit::python
