// The formulas of SGD and Adam. Numbers that change from step to step are kernels' arguments, so no
// step after the first compiles anything.

#include <algorithm>
#include <cmath>

#include "frit/functions.hpp"
#include "frit/optim.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::optim {
namespace {

using nn::not_negative;

template <typename Options>
constexpr const char* kName = std::is_same_v<Options, SGDOptions>    ? "SGD"
                              : std::is_same_v<Options, AdamOptions> ? "Adam"
                                                                     : "AdamW";

constexpr const char* kVelocity = "momentum_buffer";
constexpr const char* kMean = "exp_avg";
constexpr const char* kPower = "exp_avg_sq";
constexpr const char* kPeakPower = "max_exp_avg_sq";

/// Calls `visit` with the name of each option and a reference to it, except for a schedule.
void for_each_option(const nn::Arguments& options, const auto& visit) {
  for (const auto& [name, member, use] : options.all()) {
    if (auto* const* flag = std::get_if<bool*>(&member)) {
      visit(name, **flag);
    } else if (auto* const* number = std::get_if<double*>(&member)) {
      visit(name, **number);
    } else if (auto* const* betas = std::get_if<std::array<double, 2>*>(&member)) {
      visit("beta1", (*betas)->front());
      visit("beta2", (*betas)->back());
    } else if (double* rate = std::get_if<double>(std::get<Rate*>(member))) {
      visit(name, *rate);
    }
  }
}

template <typename Options>
void check(const Options& options) {
  const char* op = kName<Options>;
  if (const double* lr = std::get_if<double>(&options.lr)) not_negative(op, "lr", *lr);
  not_negative(op, "weight_decay", options.weight_decay);
  if constexpr (std::is_same_v<Options, SGDOptions>) {
    not_negative(op, "momentum", options.momentum);
    nn::fraction(op, "dampening", options.dampening);
    if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
      fail<ValueError>("{}: nesterov needs a momentum, and no dampening.", op);
  } else {
    not_negative(op, "eps", options.eps);
    for (const double beta : options.betas) {
      if (!(beta >= 0 && beta < 1))
        fail<ValueError>("{}: betas must be from 0 up to but not 1, and one is {}.", op, beta);
    }
  }
}

void descend(const char* /*op*/, const SGDOptions& options, auto& update) {
  auto& [value, gradient, state, lr, count] = update;
  if (options.momentum != 0) {
    // The first step with a momentum takes the whole gradient, whenever that step comes.
    const bool is_first = !state.contains(kVelocity);
    const Tensor velocity =
        options.momentum * (is_first ? zeros_like(value) : state.at(kVelocity)) +
        (is_first ? 1 : 1 - options.dampening) * gradient;
    state.set(kVelocity, velocity);
    gradient = options.nesterov ? gradient + options.momentum * velocity : velocity;
  }
  value = value - lr * gradient;
}

template <typename Options>
  requires(!std::is_same_v<Options, SGDOptions>)
void descend(const char* op, const Options& options, auto& update) {
  auto& [value, gradient, state, lr, count] = update;
  if (is_complex(value.dtype()))
    fail<TypeError>("{}: it takes no complex parameter. Keep the two parts as real ones.", op);
  const auto [beta1, beta2] = options.betas;
  const Tensor mean = state.at(kMean) + (1 - beta1) * (gradient - state.at(kMean));
  Tensor power = beta2 * state.at(kPower) + (1 - beta2) * square(gradient);
  state.set(kMean, mean);
  state.set(kPower, power);
  if (options.amsgrad) {
    power = maximum(state.contains(kPeakPower) ? state.at(kPeakPower) : zeros_like(power), power);
    state.set(kPeakPower, power);
  }
  // The averages started from zero, and so fall short by these factors.
  const auto steps = static_cast<double>(count);
  const double first = 1 - std::pow(beta1, steps), second = 1 - std::pow(beta2, steps);
  const Tensor spread = sqrt(power) * (1 / std::sqrt(second)) + options.eps;
  value = value - lr / first * mean / spread;
}

}  // namespace

template <typename Options>
OptimizerWith<Options>::OptimizerWith(const Parameters& parameters, const Options& options)
    : Optimizer(kName<Options>, std::is_same_v<Options, SGDOptions>
                                    ? StateNames{{}, {kVelocity}}
                                    : StateNames{{kMean, kPower}, {kPeakPower}}) {
  add_param_group(parameters, options);
}

template <typename Options>
void OptimizerWith<Options>::add_param_group(const Parameters& parameters, const Options& options) {
  check(options);
  add_parameters(parameters, options_.size());
  options_.push_back(options);
}

template <typename Options>
const Rate& OptimizerWith<Options>::checked_rate(std::size_t group) const {
  check(options_[group]);
  return options_[group].lr;
}

template <typename Options>
TensorDict OptimizerWith<Options>::saved_options(std::size_t group) const {
  TensorDict saved;
  Options options = options_[group];
  for_each_option(options.arguments(),
                  [&](const char* name, auto value) { saved.set(name, nn::state_number(value)); });
  return saved;
}

template <typename Options>
void OptimizerWith<Options>::load_options(const std::vector<TensorDict>& groups) {
  std::deque<Options> loaded = options_;
  for (std::size_t group = 0; group < loaded.size(); ++group) {
    const TensorDict& saved = groups[group];
    for_each_option(loaded[group].arguments(), [&]<typename Value>(const char* name, Value& value) {
      if (saved.contains(name)) value = saved.at(name).item<Value>();
    });
    check(loaded[group]);
  }
  std::ranges::move(loaded, options_.begin());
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
