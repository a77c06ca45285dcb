#pragma once

// Loss scaling, which keeps small gradients from vanishing in `float16`. See
// docs/mixed-precision.md.

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "frit/optim/optimizer.hpp"

#pragma GCC visibility push(default)
namespace frit::optim {

/// The options of `GradScaler`.
struct GradScalerOptions {
  double init_scale = 65536;
  /// What the scale is multiplied by after `growth_interval` good steps in a row, and after a bad
  /// one.
  double growth_factor = 2, backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;
  /// With false, it scales nothing and skips no step.
  bool enabled = true;
};

/// Each turn is `backward(scale(loss))`, then `step` for each optimiser, and then `update`.
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  /// The loss times the scale, in `float32` or wider.
  Tensor scale(const Tensor& loss) const;

  /// Divides the gradients of the optimiser's parameters by the scale, as for clipping.
  void unscale(const Optimizer& optimizer, Gradients& gradients);

  /// Unscales them if that has not been done. If all were finite, the optimiser takes its step.
  /// Returns whether it did.
  bool step(Optimizer& optimizer, Gradients& gradients);
  /// All of `step` but the optimiser's own.
  bool prepare_step(const Optimizer& optimizer, Gradients& gradients);

  /// Ends the turn, and adjusts the scale.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }
  const GradScalerOptions& options() const { return options_; }

  /// The scale, its count of good steps, and the options that adjust it.
  TensorDict state_dict() const;
  /// After an error nothing has changed.
  void load_state_dict(const TensorDict& state);

 private:
  struct Unscaled {
    bool is_finite = true, has_stepped = false;
  };

  GradScalerOptions options_;
  double scale_;
  std::int64_t good_steps_ = 0;
  /// The parameters of this turn.
  std::map<std::shared_ptr<detail::Contents>, Unscaled> unscaled_;
};

}  // namespace frit::optim
#pragma GCC visibility pop
