#pragma once

// Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "frit/autodiff.hpp"
#include "frit/detail/checked_index.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"
#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit::detail {
struct OptimizerAccess;

/// Adam and AdamW have the same arguments, with different defaults.
template <typename Options>
nn::Arguments adam_arguments(Options& options) {
  auto& [lr, betas, eps, weight_decay, amsgrad, maximize] = options;
  return {.optional = {{"lr", &lr},
                       {"betas", &betas},
                       {"eps", &eps},
                       {"weight_decay", &weight_decay},
                       {"amsgrad", &amsgrad}},
          .keyword_only = {{"maximize", &maximize}}};
}
}  // namespace frit::detail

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

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    return {.optional = {{"lr", &lr},
                         {"momentum", &momentum},
                         {"dampening", &dampening},
                         {"weight_decay", &weight_decay},
                         {"nesterov", &nesterov}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};

/// The options of `Adam`. Its weight decay is added to the gradient.
struct AdamOptions {
  Rate lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = 0;
  bool amsgrad = false, maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() { return detail::adam_arguments(*this); }
};

/// The options of `AdamW`. Its weight decay shrinks the parameter itself.
struct AdamWOptions {
  Rate lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = 0.01;
  bool amsgrad = false, maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() { return detail::adam_arguments(*this); }
};

/// Parameters for an optimiser, with the names by which a saved state finds them again. One that
/// `Module::parameters` listed has its path in that module, and any other has none.
struct Parameters {
  Parameters(const std::vector<nn::Parameter>& parameters);
  Parameters(std::initializer_list<nn::Parameter> parameters)
      : Parameters(std::vector(parameters)) {}
  /// Under the given names.
  Parameters(nn::Named<nn::Parameter> parameters);

  nn::Named<nn::Parameter> named;
};

/// What optimisers share. Their state is `float32` or wider, and lies beside its parameter. For a
/// half-precision parameter it includes a `float32` master copy, in which small steps add up. An
/// element that was given another value meanwhile goes on from that.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Gives each parameter that has a gradient and is not frozen its new value, and evaluates those
  /// with the state: one kernel for each. It throws and changes nothing if none has a gradient, if
  /// the model has replaced one with a parameter that it lacks, or if an index behind the gradients
  /// is out of range. After any other failure, the step is finished on the next use.
  void step(const Gradients& gradients);

  /// How many steps it has taken.
  std::int64_t steps() const { return steps_; }

  /// All its parameters, group after group.
  std::vector<nn::Parameter> parameters() const;

  /// The counts of steps, each parameter's name and state under its number, as in
  /// "state.0.exp_avg", and each group's options, except a schedule.
  TensorDict state_dict() const;

  /// Finds each parameter's state by its name. Those without a name, or with the same one, go by
  /// their order. An error lists every entry at fault, and after any error nothing has changed.
  void load_state_dict(const TensorDict& state);

 protected:
  /// One parameter's part of a step, in the state's dtype.
  struct Update {
    Tensor value, gradient;
    /// An entry is absent until a step has set it.
    TensorDict state;
    double lr = 0;
    /// 1 the first time that this parameter has a gradient.
    std::int64_t count = 0;
  };

  /// The entries of a parameter's state.
  struct StateNames {
    /// Every step sets these, which start from zero.
    std::vector<std::string> always;
    /// Only a step with some option sets these.
    std::vector<std::string> optional;
  };

  /// `name` is what errors call it, and must outlive it.
  Optimizer(const char* name, StateNames state_names)
      : name_(name), state_names_(std::move(state_names)) {}
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;

  const char* name() const { return name_; }
  /// Enters the parameters of the group with that number.
  void add_parameters(const Parameters& parameters, std::size_t group);

  /// Throws if the group's options make no sense.
  virtual const Rate& checked_rate(std::size_t group) const = 0;
  /// The group's options as numbers. A schedule is left out.
  virtual TensorDict saved_options(std::size_t group) const = 0;
  /// Takes some of those for each group, or after an error none.
  virtual void load_options(const std::vector<TensorDict>& groups) = 0;
  /// Replaces the value and the state.
  virtual void apply(std::size_t group, Update& update) const = 0;

 private:
  friend struct detail::OptimizerAccess;

  struct Entry {
    std::string name;
    nn::Parameter parameter;
    std::size_t group = 0;
    std::int64_t count = 0;
    TensorDict state{};
  };

  /// `step`, but it leaves the tensors that it returns to be evaluated.
  std::vector<Tensor> lazy_step(const Gradients& gradients);
  void check_not_replaced(const Entry& entry, const Gradients& gradients) const;

  /// With a model, names are the paths in that, and a parameter that it lacks has its value saved.
  TensorDict state_in(const nn::Module* model) const;
  void load_state_in(const nn::Module* model, const TensorDict& state);
  std::vector<std::string> names_in(const nn::Module* model) const;

  const char* name_;
  StateNames state_names_;
  std::vector<Entry> entries_;
  std::size_t groups_ = 0;
  std::int64_t steps_ = 0;
};

/// The optimiser that has these options. Use it as `SGD`, `Adam` or `AdamW`.
template <typename Options>
class OptimizerWith final : public Optimizer {
 public:
  explicit OptimizerWith(const Parameters& parameters, const Options& options = {});

  /// Adds other parameters, with options of their own.
  void add_param_group(const Parameters& parameters, const Options& options);

  /// A group's options, which may be changed between steps. Throws `IndexError` past the last.
  Options& options(std::size_t group = 0) {
    return options_[detail::checked_index(name(), group, options_.size())];
  }

 private:
  const Rate& checked_rate(std::size_t group) const override;
  TensorDict saved_options(std::size_t group) const override;
  void load_options(const std::vector<TensorDict>& groups) override;
  void apply(std::size_t group, Update& update) const override;

  /// A deque, so that a reference from `options` outlives the adding of a group.
  std::deque<Options> options_;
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

namespace frit::detail {

/// What checkpoints and the bindings need of an optimiser. It is not for users.
struct OptimizerAccess {
  static std::vector<Tensor> lazy_step(optim::Optimizer& optimizer, const Gradients& gradients) {
    return optimizer.lazy_step(gradients);
  }
  static TensorDict state_in(const nn::Module& model, const optim::Optimizer& optimizer) {
    return optimizer.state_in(&model);
  }
  static void load_state_in(const nn::Module& model, optim::Optimizer& optimizer,
                            const TensorDict& state) {
    optimizer.load_state_in(&model, state);
  }
  /// Takes over the count of steps, and the state of each parameter that both have.
  static void inherit(optim::Optimizer& heir, const optim::Optimizer& old);
};

}  // namespace frit::detail
#pragma GCC visibility pop
