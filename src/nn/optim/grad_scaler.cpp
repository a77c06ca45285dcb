#include "frit/optim/grad_scaler.hpp"

#include <algorithm>
#include <limits>

#include "frit/reduction.hpp"
#include "internal/long_steps.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::optim {
namespace {

constexpr std::string_view kScaler = "GradScaler";
// Between these, both the scale and its reciprocal are normal numbers in float32.
constexpr double kLeastScale = std::numeric_limits<float>::min(), kGreatestScale = 1 / kLeastScale;

GradScalerOptions checked_scaling(const GradScalerOptions& options) {
  if (!(options.init_scale >= kLeastScale && options.init_scale <= kGreatestScale))
    fail<ValueError>("GradScaler: the scale must be from 2^-126 to 2^126, not {}.",
                     options.init_scale);
  if (!(options.growth_factor > 1))
    fail<ValueError>("GradScaler: growth_factor must be above 1, not {}.", options.growth_factor);
  if (!(options.backoff_factor > 0 && options.backoff_factor < 1))
    fail<ValueError>("GradScaler: backoff_factor must be between 0 and 1, not {}.",
                     options.backoff_factor);
  nn::at_least(kScaler, "growth_interval", options.growth_interval, 1);
  return options;
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_(checked_scaling(options)), scale_(options.init_scale) {}

Tensor GradScaler::scale(const Tensor& loss) const {
  return options_.enabled ? nn::as_wide_floats(kScaler, "the loss", loss) * scale_ : loss;
}

void GradScaler::unscale(const Optimizer& optimizer, Gradients& gradients) {
  if (!options_.enabled) return;
  const std::vector<nn::Parameter> parameters = optimizer.parameters();
  Gradients own = gradients;
  std::vector<Tensor> flags, wanted;
  for (const nn::Parameter& each : parameters) {
    if (unscaled_.contains(each.contents()))
      fail<ValueError>(
          "GradScaler: this optimiser's gradients have been unscaled. Call update() after each "
          "turn.");
    if (!own.contains(each)) continue;
    if (each->dtype() == float16) {
      fail<TypeError>(
          "GradScaler: a float16 parameter's gradient would vanish again once it is unscaled. Keep "
          "the weights in float32, and use autocast.");
    }
    own.set(each, astype(own[each], nn::widened(each->dtype())) * (1 / scale_));
    wanted.push_back(own[each]);
    flags.push_back(all(isfinite(wanted.back())));
  }
  gradients = std::move(own);  // The scaled ones need not be stored.
  for (const nn::Parameter& each : parameters) unscaled_[each.contents()] = {.is_finite = false};
  wanted.insert(wanted.end(), flags.begin(), flags.end());
  internal::eval_whole(wanted);
  const bool is_finite = std::ranges::all_of(flags, &Tensor::item<bool>);
  for (const nn::Parameter& each : parameters) unscaled_[each.contents()].is_finite = is_finite;
}

bool GradScaler::prepare_step(const Optimizer& optimizer, Gradients& gradients) {
  if (!options_.enabled) return true;
  const std::vector<nn::Parameter> parameters = optimizer.parameters();
  if (!std::ranges::all_of(parameters,
                           [&](const auto& each) { return unscaled_.contains(each.contents()); }))
    unscale(optimizer, gradients);
  bool is_finite = true;
  for (const nn::Parameter& each : parameters) {
    Unscaled& own = unscaled_.at(each.contents());
    if (std::exchange(own.has_stepped, true))
      fail<ValueError>(
          "GradScaler: this optimiser has had its step. Call update() after each turn.");
    is_finite &= own.is_finite;
  }
  return is_finite;
}

bool GradScaler::step(Optimizer& optimizer, Gradients& gradients) {
  if (!prepare_step(optimizer, gradients)) return false;
  optimizer.step(gradients);
  return true;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (unscaled_.empty()) fail<ValueError>("GradScaler: call step before update.");
  if (!std::ranges::all_of(unscaled_, [](const auto& each) { return each.second.is_finite; })) {
    scale_ = std::max(scale_ * options_.backoff_factor, kLeastScale);
    good_steps_ = 0;
  } else if (++good_steps_ >= options_.growth_interval) {
    scale_ = std::min(scale_ * options_.growth_factor, kGreatestScale);
    good_steps_ = 0;
  }
  unscaled_.clear();
}

TensorDict GradScaler::state_dict() const {
  return {{"scale", nn::state_number(scale_)},
          {"growth_factor", nn::state_number(options_.growth_factor)},
          {"backoff_factor", nn::state_number(options_.backoff_factor)},
          {"growth_interval", nn::state_number(options_.growth_interval)},
          {"_growth_tracker", nn::state_number(good_steps_)}};
}

void GradScaler::load_state_dict(const TensorDict& state) {
  nn::Differences(state_dict(), state).refuse(kScaler);
  GradScaler loaded({state.at("scale").item<double>(), state.at("growth_factor").item<double>(),
                     state.at("backoff_factor").item<double>(),
                     nn::count_in(kScaler, state, "growth_interval"), options_.enabled});
  loaded.good_steps_ = nn::count_in(kScaler, state, "_growth_tracker");
  *this = std::move(loaded);
}

}  // namespace frit::optim
