#pragma once

// The optimisers that step by one set of gradients, with their options.

#include <array>
#include <cstdint>
#include <optional>

#include "frit/optim/optimizer.hpp"

#pragma GCC visibility push(default)
namespace frit::detail {

inline nn::Numbers numbers_in(std::array<double, 2>& betas) {
  return {{{"beta1", &betas.front()}, {"beta2", &betas.back()}}};
}

/// Adam and AdamW have the same arguments, with different defaults.
template <typename Options>
nn::Arguments adam_arguments(Options& options) {
  auto& [lr, betas, eps, weight_decay, amsgrad, maximize] = options;
  return {.optional = {{"lr", &lr},
                       {"betas", numbers_in(betas)},
                       {"eps", &eps},
                       {"weight_decay", &weight_decay},
                       {"amsgrad", &amsgrad}},
          .keyword_only = {{"maximize", &maximize}}};
}

}  // namespace frit::detail

namespace frit::optim {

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

/// The options of `RMSprop`.
struct RMSpropOptions {
  Rate lr = 1e-2;
  /// The share of the mean square that each step keeps.
  double alpha = 0.99;
  double eps = 1e-8, weight_decay = 0, momentum = 0;
  /// Whether it divides by the deviation, and not by the root mean square.
  bool centered = false;
  bool maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    return {.optional = {{"lr", &lr},
                         {"alpha", &alpha},
                         {"eps", &eps},
                         {"weight_decay", &weight_decay},
                         {"momentum", &momentum},
                         {"centered", &centered}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};

/// The options of `Adagrad`.
struct AdagradOptions {
  Rate lr = 1e-2;
  double lr_decay = 0, weight_decay = 0, initial_accumulator_value = 0, eps = 1e-10;
  bool maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    return {.optional = {{"lr", &lr},
                         {"lr_decay", &lr_decay},
                         {"weight_decay", &weight_decay},
                         {"initial_accumulator_value", &initial_accumulator_value},
                         {"eps", &eps}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};

/// The options of `Adafactor`. Its weight decay shrinks the parameter itself.
struct AdafactorOptions {
  /// The largest step, relative to the parameter's root mean square.
  Rate lr = 1e-2;
  double beta2_decay = -0.8;
  /// The least root mean squares of a gradient and of a parameter. Left out, the first is the
  /// dtype's `eps`.
  std::optional<double> eps1{};
  double eps2 = 1e-3;
  /// The largest root mean square of an update's direction.
  double d = 1;
  double weight_decay = 0;
  bool maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    return {.optional = {{"lr", &lr},
                         {"beta2_decay", &beta2_decay},
                         {"eps", nn::Numbers{{{"eps1", &eps1}, {"eps2", &eps2}}}},
                         {"d", &d},
                         {"weight_decay", &weight_decay}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};

/// The options of `Lion`. Its weight decay shrinks the parameter itself.
struct LionOptions {
  Rate lr = 1e-4;
  /// The momentum's shares in a step, and in the next momentum.
  std::array<double, 2> betas{0.9, 0.99};
  double weight_decay = 0;
  bool maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    return {.optional = {{"lr", &lr},
                         {"betas", detail::numbers_in(betas)},
                         {"weight_decay", &weight_decay}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};

/// What `Muon` multiplies the rate by, for a matrix of so many rows and columns.
enum class MuonScaling : std::uint8_t {
  kDefault,            ///< As `kOriginal`.
  kOriginal,           ///< `sqrt(max(1, rows / columns))`
  kMatchRmsAdamW,      ///< `0.2 * sqrt(max(rows, columns))`
  kSpectralUnclamped,  ///< `sqrt(rows / columns)`
};

/// The options of `Muon`. Its weight decay shrinks the parameter itself.
struct MuonOptions {
  Rate lr = 1e-3;
  double weight_decay = 0.1, momentum = 0.95;
  bool nesterov = true;
  /// Each of `ns_steps` maps a singular value s to `a s + b s^3 + c s^5`.
  std::array<double, 3> ns_coefficients{3.4445, -4.775, 2.0315};
  double eps = 1e-7;
  std::int64_t ns_steps = 5;
  MuonScaling adjust_lr_fn = MuonScaling::kDefault;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    auto& [a, b, c] = ns_coefficients;
    const nn::Choice scaling(&adjust_lr_fn,
                             {{"", MuonScaling::kDefault},
                              {"original", MuonScaling::kOriginal},
                              {"match_rms_adamw", MuonScaling::kMatchRmsAdamW},
                              {"spectral_unclamped", MuonScaling::kSpectralUnclamped}});
    return {
        .optional = {{"lr", &lr},
                     {"weight_decay", &weight_decay},
                     {"momentum", &momentum},
                     {"nesterov", &nesterov},
                     {"ns_coefficients", nn::Numbers{{{"ns_a", &a}, {"ns_b", &b}, {"ns_c", &c}}}},
                     {"eps", &eps},
                     {"ns_steps", &ns_steps},
                     {"adjust_lr_fn", scaling}}};
  }
};

extern template class OptimizerWith<SGDOptions>;
extern template class OptimizerWith<AdamOptions>;
extern template class OptimizerWith<AdamWOptions>;
extern template class OptimizerWith<RMSpropOptions>;
extern template class OptimizerWith<AdagradOptions>;
extern template class OptimizerWith<AdafactorOptions>;
extern template class OptimizerWith<LionOptions>;
extern template class OptimizerWith<MuonOptions>;

/// Stochastic gradient descent, with or without momentum.
using SGD = OptimizerWith<SGDOptions>;
/// Kingma and Ba's Adam.
using Adam = OptimizerWith<AdamOptions>;
/// Adam with Loshchilov and Hutter's weight decay.
using AdamW = OptimizerWith<AdamWOptions>;
/// Tieleman and Hinton's RMSprop, which divides by a running root mean square.
using RMSprop = OptimizerWith<RMSpropOptions>;
/// Duchi et al.'s Adagrad, which divides by the root of the sum of all squares so far.
using Adagrad = OptimizerWith<AdagradOptions>;
/// Shazeer and Stern's Adafactor, whose state for a matrix is one row and one column.
using Adafactor = OptimizerWith<AdafactorOptions>;
/// Chen et al.'s Lion, which moves each element by the sign of its momentum.
using Lion = OptimizerWith<LionOptions>;
/// Jordan et al.'s Muon, which orthogonalises each matrix's momentum. It takes only matrices.
using Muon = OptimizerWith<MuonOptions>;

}  // namespace frit::optim
#pragma GCC visibility pop
