// The rules that treat each element by itself, so that a parameter's step is one kernel.

#include <cmath>

#include "frit/functions.hpp"
#include "frit/optim/rules.hpp"
#include "nn/optim/optimizer.hpp"
#include "nn/optim/rule.hpp"

namespace frit::optim {
namespace {

using nn::not_negative;

constexpr const char* kMean = "exp_avg";
constexpr const char* kPower = "exp_avg_sq";
constexpr const char* kPeakPower = "max_exp_avg_sq";

/// Weight decay as the gradient of a penalty.
void penalize(Update& update, double weight_decay) {
  if (weight_decay != 0) update.gradient = update.gradient + weight_decay * update.value;
}

}  // namespace

template <typename Options>
struct AdamRule {
  static StateNames state_names() { return {{kMean, kPower}, {kPeakPower}}; }

  static void check(const Options& options) {
    not_negative(Rule<Options>::kName, "eps", options.eps);
    for (const double beta : options.betas) check_decay(Rule<Options>::kName, "betas", beta);
  }

  static void apply(const Options& options, Update& update) {
    (std::is_same_v<Options, AdamWOptions> ? shrink : penalize)(update, options.weight_decay);
    auto& [value, gradient, state, lr, count] = update;
    const auto [beta1, beta2] = options.betas;
    const Tensor mean = move_towards(update, kMean, gradient, 1 - beta1);
    Tensor power = beta2 * state.at(kPower) + (1 - beta2) * square(gradient);
    state.set(kPower, power);
    if (options.amsgrad) {
      power = maximum(entry_or_zeros(update, kPeakPower, power), power);
      state.set(kPeakPower, power);
    }
    // The averages started from zero, and so fall short by these factors.
    const auto steps = static_cast<double>(count);
    const double first = 1 - std::pow(beta1, steps), second = 1 - std::pow(beta2, steps);
    const Tensor spread = sqrt(power) * (1 / std::sqrt(second)) + options.eps;
    value = value - lr / first * mean / spread;
  }
};

template <>
struct Rule<SGDOptions> {
  static constexpr const char* kName = "SGD";
  static constexpr bool kTakesComplex = true;
  static StateNames state_names() { return {{}, {kVelocity}}; }

  static void check(const SGDOptions& options) {
    not_negative(kName, "momentum", options.momentum);
    nn::fraction(kName, "dampening", options.dampening);
    if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
      fail<ValueError>("SGD: nesterov needs a momentum, and no dampening.");
  }

  static void apply(const SGDOptions& options, Update& update) {
    penalize(update, options.weight_decay);
    auto& [value, gradient, state, lr, count] = update;
    if (options.momentum != 0) {
      // The first step with a momentum takes the whole gradient, whenever that step comes.
      const Tensor velocity = options.momentum * entry_or_zeros(update, kVelocity, value) +
                              (state.contains(kVelocity) ? 1 - options.dampening : 1) * gradient;
      state.set(kVelocity, velocity);
      gradient = options.nesterov ? gradient + options.momentum * velocity : velocity;
    }
    value = value - lr * gradient;
  }
};

template <>
struct Rule<AdamOptions> : AdamRule<AdamOptions> {
  static constexpr const char* kName = "Adam";
};

template <>
struct Rule<AdamWOptions> : AdamRule<AdamWOptions> {
  static constexpr const char* kName = "AdamW";
};

template <>
struct Rule<RMSpropOptions> {
  static constexpr const char* kName = "RMSprop";
  static constexpr const char *kSquares = "square_avg", *kCenter = "grad_avg";
  static StateNames state_names() { return {{kSquares}, {kCenter, kVelocity}}; }

  static void check(const RMSpropOptions& options) {
    nn::fraction(kName, "alpha", options.alpha);
    not_negative(kName, "eps", options.eps);
    not_negative(kName, "momentum", options.momentum);
  }

  static void apply(const RMSpropOptions& options, Update& update) {
    penalize(update, options.weight_decay);
    auto& [value, gradient, state, lr, count] = update;
    Tensor power = move_towards(update, kSquares, square(gradient), 1 - options.alpha);
    // Rounding can take a steady gradient's variance below zero.
    if (options.centered)
      power =
          maximum(power - square(move_towards(update, kCenter, gradient, 1 - options.alpha)), 0);
    Tensor direction = gradient / (sqrt(power) + options.eps);
    if (options.momentum != 0) {
      direction = options.momentum * entry_or_zeros(update, kVelocity, value) + direction;
      state.set(kVelocity, direction);
    }
    value = value - lr * direction;
  }
};

template <>
struct Rule<AdagradOptions> {
  static constexpr const char* kName = "Adagrad";
  static constexpr const char* kSum = "sum";
  static StateNames state_names() { return {{kSum}, {}}; }

  static void check(const AdagradOptions& options) {
    not_negative(kName, "lr_decay", options.lr_decay);
    not_negative(kName, "initial_accumulator_value", options.initial_accumulator_value);
    not_negative(kName, "eps", options.eps);
  }

  static void apply(const AdagradOptions& options, Update& update) {
    penalize(update, options.weight_decay);
    auto& [value, gradient, state, lr, count] = update;
    const Tensor before =
        count > 1 ? state.at(kSum) : full_like(value, options.initial_accumulator_value);
    state.set(kSum, before + square(gradient));
    const double rate = lr / (1 + static_cast<double>(count - 1) * options.lr_decay);
    value = value - rate * gradient / (sqrt(state.at(kSum)) + options.eps);
  }
};

template <>
struct Rule<LionOptions> {
  static constexpr const char* kName = "Lion";
  static StateNames state_names() { return {{kMean}, {}}; }

  static void check(const LionOptions& options) {
    for (const double beta : options.betas) check_decay(kName, "betas", beta);
  }

  static void apply(const LionOptions& options, Update& update) {
    shrink(update, options.weight_decay);
    auto& [value, gradient, state, lr, count] = update;
    const auto [beta1, beta2] = options.betas;
    value = value - lr * sign(beta1 * state.at(kMean) + (1 - beta1) * gradient);
    move_towards(update, kMean, gradient, 1 - beta2);
  }
};

template class OptimizerWith<SGDOptions>;
template class OptimizerWith<AdamOptions>;
template class OptimizerWith<AdamWOptions>;
template class OptimizerWith<RMSpropOptions>;
template class OptimizerWith<AdagradOptions>;
template class OptimizerWith<LionOptions>;

}  // namespace frit::optim
