#include "nn/running_statistics.hpp"

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "frit/nn/layers.hpp"
#include "internal/index_checks.hpp"
#include "internal/long_steps.hpp"
#include "internal/loops.hpp"
#include "internal/mutation.hpp"
#include "internal/staging.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

void RunningStatistics::update(const Tensor& batch_mean, const Tensor& batch_variance) const {
  if (!momentum && !batches.defined())
    fail<ValueError>("{}: without a momentum, it needs num_batches_tracked.", op);
  fraction(op, "momentum", momentum.value_or(0));
  if (!internal::has_value(batch_mean)) {
    const auto later = [*this](const std::vector<Tensor>& values) { update(values[0], values[1]); };
    if (!internal::is_tracing_loop() &&
        internal::after_checkpoint({batch_mean, batch_variance}, later))
      return;
    fail<ValueError>(
        "{}: running statistics cannot be updated under vmap or in a loop's body. Call eval() on "
        "the layer, turn track_running_stats off, or use GroupNorm.",
        op);
  }
  const no_grad untracked;
  // Nothing else may ever read them, and then each would stay pending on all earlier ones.
  batches.defined() ? eval(*means, *variances, *batches) : eval(*means, *variances);
  internal::run_index_checks({batch_mean});
  const CreationOptions wide{result_type(batch_mean.dtype(), means->dtype()), batch_mean.device()};
  const Tensor share = momentum ? asarray(*momentum, wide) : 1 / astype(batches + 1, *wide.dtype);
  // In a half type, a step of a tenth is lost while they are still 4% from their targets.
  const auto moved = [&](const Buffer& running, const Tensor& target) {
    return astype((1 - share) * running + share * flatten(target), widened(running->dtype()));
  };
  const Tensor new_means = moved(means, batch_mean),
               new_variances = moved(variances, batch_variance);
  const auto store = [](const Buffer& buffer, const Tensor& value) {
    put(buffer, value);
    internal::compute_in_passing(value);
  };
  if (batches.defined()) store(batches, batches + 1);
  store(means, new_means);
  store(variances, new_variances);
}

}  // namespace frit::nn
