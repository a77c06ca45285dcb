// The formulas of SGD and Adam. Numbers that change from step to step are kernels' arguments, so no
// step after the first compiles anything.

#include <cmath>

#include "frit/functions.hpp"
#include "frit/optim.hpp"
#include "nn/shared.hpp"

namespace frit::optim {
namespace {

using nn::not_negative;

template <typename Options>
constexpr const char* kName = std::is_same_v<Options, SGDOptions>    ? "SGD"
                              : std::is_same_v<Options, AdamOptions> ? "Adam"
                                                                     : "AdamW";

std::vector<std::string> checked_state_names(const char* op, const SGDOptions& options) {
  not_negative(op, "momentum", options.momentum);
  nn::fraction(op, "dampening", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    detail::fail<ValueError>(op, "nesterov needs a momentum, and no dampening.");
  if (options.momentum == 0) return {};
  return {"momentum_buffer"};
}

std::vector<std::string> checked_state_names(const char* op, const auto& adam) {
  not_negative(op, "eps", adam.eps);
  for (const double beta : adam.betas) {
    if (!(beta >= 0 && beta < 1))
      detail::fail<ValueError>(op, "betas must be from 0 up to but not 1, and one is ", beta, ".");
  }
  if (adam.amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  return {"exp_avg", "exp_avg_sq"};
}

void descend(const char* /*op*/, const SGDOptions& options, auto& update) {
  auto& [value, gradient, state, lr, count] = update;
  if (options.momentum != 0) {
    Tensor& velocity = state[0];
    velocity = options.momentum * velocity + (count == 1 ? 1 : 1 - options.dampening) * gradient;
    gradient = options.nesterov ? gradient + options.momentum * velocity : velocity;
  }
  value = value - lr * gradient;
}

template <typename Options>
  requires(!std::is_same_v<Options, SGDOptions>)
void descend(const char* op, const Options& options, auto& update) {
  auto& [value, gradient, state, lr, count] = update;
  if (is_complex(value.dtype()))
    detail::fail<TypeError>(op, "it takes no complex parameter. Keep the two parts as real ones.");
  const auto [beta1, beta2] = options.betas;
  state[0] = state[0] + (1 - beta1) * (gradient - state[0]);
  state[1] = beta2 * state[1] + (1 - beta2) * square(gradient);
  if (options.amsgrad) state[2] = maximum(state[2], state[1]);
  // The averages started from zero, and so fall short by these factors.
  const auto steps = static_cast<double>(count);
  const double first = 1 - std::pow(beta1, steps), second = 1 - std::pow(beta2, steps);
  const Tensor spread = sqrt(state.back()) * (1 / std::sqrt(second)) + options.eps;
  value = value - lr / first * state[0] / spread;
}

}  // namespace

template <typename Options>
OptimizerWith<Options>::OptimizerWith(const std::vector<nn::Parameter>& parameters,
                                      const Options& options)
    : Optimizer(kName<Options>) {
  add_param_group(parameters, options);
}

template <typename Options>
void OptimizerWith<Options>::add_param_group(const std::vector<nn::Parameter>& parameters,
                                             const Options& options) {
  options_.push_back(options);
  try {
    add_parameters(parameters, options_.size() - 1);
  } catch (...) {
    options_.pop_back();
    throw;
  }
}

template <typename Options>
Optimizer::Settings OptimizerWith<Options>::settings(std::size_t group) const {
  const Options& options = options_[group];
  if (const double* lr = std::get_if<double>(&options.lr)) not_negative(name(), "lr", *lr);
  not_negative(name(), "weight_decay", options.weight_decay);
  return {&options.lr, checked_state_names(name(), options)};
}

template <typename Options>
void OptimizerWith<Options>::apply(std::size_t group, Update& update) const {
  const Options& options = options_[group];
  if (options.maximize) update.gradient = -update.gradient;
  if (options.weight_decay != 0 && std::is_same_v<Options, AdamWOptions>) {
    update.value = update.value * (1 - update.lr * options.weight_decay);
  } else if (options.weight_decay != 0) {
    update.gradient = update.gradient + options.weight_decay * update.value;
  }
  descend(name(), options, update);
}

template class OptimizerWith<SGDOptions>;
template class OptimizerWith<AdamOptions>;
template class OptimizerWith<AdamWOptions>;

}  // namespace frit::optim
