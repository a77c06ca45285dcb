#pragma once

// Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "frit/autodiff.hpp"
#include "frit/detail/fail.hpp"
#include "frit/nn/parameter.hpp"
#include "frit/tensor_dict.hpp"

namespace frit::detail {
struct OptimizerAccess;
}

#pragma GCC visibility push(default)
namespace frit::optim {

/// A learning rate as a function of the number of steps taken so far.
using Schedule = std::function<double(std::int64_t step)>;

/// A number or a schedule.
class Rate : public std::variant<double, Schedule> {
 public:
  Rate(double constant) : variant(constant) {}
  template <typename Function>
    requires std::is_invocable_r_v<double, Function, std::int64_t> &&
             (!std::is_same_v<Function, Rate>)
  Rate(Function schedule) : variant(Schedule(std::move(schedule))) {}

  /// The rate after that many steps.
  double operator()(std::int64_t step) const;
};

/// Falls from `peak` to `final` along half a cosine over that many steps, and then stays.
Schedule cosine(double peak, std::int64_t steps, double final = 0);

/// Rises in equal parts over that many steps to where `then` starts, and goes on as that does.
Schedule warm_up(std::int64_t steps, Rate then);

/// The options of `SGD`.
struct SGDOptions {
  Rate lr = 1e-3;
  double momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false, maximize = false;
};

/// The options of `Adam`. Its weight decay is added to the gradient.
struct AdamOptions {
  Rate lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = 0;
  bool amsgrad = false, maximize = false;
};

/// The options of `AdamW`. Its weight decay shrinks the parameter itself.
struct AdamWOptions {
  Rate lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = 0.01;
  bool amsgrad = false, maximize = false;
};

/// What optimisers share. Their state is `float32` or wider, and lies beside its parameter.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Gives each parameter that has a gradient its new value, and evaluates those with the state:
  /// one kernel for each. If none has a gradient, or an index behind the gradients is out of range,
  /// it throws and changes nothing. After any other failure, the step is finished on the next use.
  void step(const Gradients& gradients);

  /// How many steps it has taken.
  std::int64_t steps() const { return steps_; }

  /// All its parameters, group after group.
  std::vector<nn::Parameter> parameters() const;

  /// The counts of steps, each parameter's state under its number, as in "state.0.exp_avg", and
  /// the learning rates that are plain numbers.
  TensorDict state_dict() const;

  /// An error lists every entry at fault, and after any error nothing has changed.
  void load_state_dict(const TensorDict& state);

 protected:
  /// One parameter's part of a step, in the state's dtype.
  struct Update {
    Tensor value, gradient;
    /// In the order of `Settings::state_names`; zeros at first.
    std::vector<Tensor> state;
    double lr = 0;
    /// 1 the first time that this parameter has a gradient.
    std::int64_t count = 0;
  };

  /// What the base needs to know of a group's options.
  struct Settings {
    const Rate* lr;
    std::vector<std::string> state_names;
  };

  /// `name` is what errors call it, and must outlive it.
  explicit Optimizer(const char* name) : name_(name) {}
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;

  const char* name() const { return name_; }
  /// Enters the parameters of the group with that number.
  void add_parameters(const std::vector<nn::Parameter>& parameters, std::size_t group);

  /// Throws if the group's options make no sense.
  virtual Settings settings(std::size_t group) const = 0;
  /// Gives the group a constant learning rate, for `load_state_dict`.
  virtual void set_lr(std::size_t group, double lr) = 0;
  /// Replaces the value and the state.
  virtual void apply(std::size_t group, Update& update) const = 0;

 private:
  friend struct detail::OptimizerAccess;

  struct Entry {
    nn::Parameter parameter;
    std::size_t group = 0;
    std::int64_t count = 0;
    TensorDict state{};
  };

  /// `step`, but it leaves the tensors that it returns to be evaluated.
  std::vector<Tensor> lazy_step(const Gradients& gradients);
  std::vector<Settings> all_settings() const;

  const char* name_;
  std::vector<Entry> entries_;
  std::size_t groups_ = 0;
  std::int64_t steps_ = 0;
};

/// The optimiser that has these options. Use it as `SGD`, `Adam` or `AdamW`.
template <typename Options>
class OptimizerWith final : public Optimizer {
 public:
  explicit OptimizerWith(const std::vector<nn::Parameter>& parameters, const Options& options = {});

  /// Adds other parameters, with options of their own.
  void add_param_group(const std::vector<nn::Parameter>& parameters, const Options& options);

  /// A group's options, which may be changed between steps. Throws `IndexError` past the last.
  Options& options(std::size_t group = 0) { return detail::item_at(name(), options_, group); }

 private:
  Settings settings(std::size_t group) const override;
  void set_lr(std::size_t group, double lr) override { options_[group].lr = lr; }
  void apply(std::size_t group, Update& update) const override;

  std::vector<Options> options_;
};
extern template class OptimizerWith<SGDOptions>;
extern template class OptimizerWith<AdamOptions>;
extern template class OptimizerWith<AdamWOptions>;

/// Stochastic gradient descent, with or without momentum.
using SGD = OptimizerWith<SGDOptions>;
/// Kingma and Ba's Adam.
using Adam = OptimizerWith<AdamOptions>;
/// Adam with Loshchilov and Hutter's weight decay.
using AdamW = OptimizerWith<AdamWOptions>;

}  // namespace frit::optim
#pragma GCC visibility pop
