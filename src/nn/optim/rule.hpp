#pragma once

// `OptimizerWith`, for the files that define its rules.

#include <algorithm>

#include "frit/optim/optimizer.hpp"
#include "nn/shared.hpp"

namespace frit::optim {

/// A specialisation has `kName`, `state_names()`, `check(options)` and `apply(options, update)`.
/// The gradient has been turned round for `maximize` by then. Numbers that change from step to step
/// are kernels' arguments, so no step after the first compiles anything.
template <typename Options>
struct Rule;

/// Each option as a number, except for a schedule. One that is left out is NaN or -1.
TensorDict numbers_of(const nn::Arguments& options);
/// Sets those of them that `saved` has.
void take_numbers(std::string_view op, const nn::Arguments& options, const TensorDict& saved);

/// For the share of a running mean that each step keeps.
void check_decay(std::string_view op, std::string_view what, double share);

template <typename Options>
void check_options(const Options& options) {
  if (const double* lr = std::get_if<double>(&options.lr))
    nn::not_negative(Rule<Options>::kName, "lr", *lr);
  if constexpr (requires { options.weight_decay; })
    nn::not_negative(Rule<Options>::kName, "weight_decay", options.weight_decay);
  Rule<Options>::check(options);
}

template <typename Options>
OptimizerWith<Options>::OptimizerWith(const Parameters& parameters, const Options& options)
    : Optimizer(Rule<Options>::kName, Rule<Options>::state_names()) {
  add_param_group(parameters, options);
}

template <typename Options>
void OptimizerWith<Options>::add_param_group(const Parameters& parameters, const Options& options) {
  check_options(options);
  if constexpr (requires { Rule<Options>::check_group(parameters, options_.size()); })
    Rule<Options>::check_group(parameters, options_.size());
  add_parameters(parameters, options_.size());
  options_.push_back(options);
}

template <typename Options>
const Rate& OptimizerWith<Options>::checked_rate(std::size_t group) const {
  check_options(options_[group]);
  return options_[group].lr;
}

template <typename Options>
TensorDict OptimizerWith<Options>::saved_options(std::size_t group) const {
  return numbers_of(Options(options_[group]).arguments());
}

template <typename Options>
void OptimizerWith<Options>::load_options(const std::vector<TensorDict>& groups) {
  std::deque<Options> loaded = options_;
  for (std::size_t group = 0; group < loaded.size(); ++group) {
    take_numbers(name(), loaded[group].arguments(), groups[group]);
    check_options(loaded[group]);
  }
  std::ranges::move(loaded, options_.begin());
}

template <typename Options>
void OptimizerWith<Options>::apply(std::size_t group, Update& update) const {
  const Options& options = options_[group];
  if constexpr (!requires { Rule<Options>::kTakesComplex; }) {
    if (is_complex(update.value.dtype()))
      fail<TypeError>("{}: it takes no complex parameter. Keep the two parts as real ones.",
                      name());
  }
  if constexpr (requires { options.maximize; }) {
    if (options.maximize) update.gradient = -update.gradient;
  }
  Rule<Options>::apply(options, update);
}

}  // namespace frit::optim
