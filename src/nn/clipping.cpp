#include "frit/nn/clipping.hpp"

#include <cmath>
#include <set>
#include <span>

#include "frit/dtype_info.hpp"
#include "frit/functions.hpp"
#include "frit/reduction.hpp"
#include "internal/long_steps.hpp"
#include "internal/mutation.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

/// Those that have a gradient and are not frozen, each once.
std::vector<Parameter> reached(const Gradients& gradients,
                               const std::vector<Parameter>& parameters) {
  std::vector<Parameter> found;
  std::set<const Tensor*> seen;
  for (const Parameter& parameter : parameters) {
    if (parameter.requires_grad() && gradients.contains(parameter) &&
        seen.insert(&*parameter).second)
      found.push_back(parameter);
  }
  return found;
}

Tensor beside(const Tensor& number, const Tensor& x) {
  return asarray(number, {x.dtype(), x.device()});
}

Tensor at_least_as(DType least, const Tensor& x) {
  return astype(x, result_type(x.dtype(), least));
}

/// Of each gradient times `scale`, if that is defined. With `in_batches`, a GPU gets the gradients'
/// own sums first, which take it a few launches for all of them.
Tensor sum_of_squares(const std::vector<Tensor>& gradients, DType least, bool in_batches,
                      const Tensor& scale = {}) {
  std::vector<Tensor> sums;
  for (const Tensor& gradient : gradients) {
    Tensor x = at_least_as(least, gradient);
    if (is_complex(x.dtype())) x = abs(x);
    if (scale.defined()) x = x * beside(scale, x);
    sums.push_back(sum(square(x)));
  }
  if (in_batches) internal::eval_whole(sums);
  Tensor total = sums[0];
  for (const Tensor& each : std::span(sums).subspan(1))
    total = total + each.to_device(total.device());
  return total;
}

/// The power of two by which to scale the gradients so that no square that counts overflows or
/// underflows. It is 1 for an ordinary sum. The CPU looks at that and then gives an undefined
/// tensor, which saves a second pass. A GPU would stand idle while the host looked.
Tensor scale_for(const Tensor& total) {
  const double range = std::ceil(std::log2(finfo(total.dtype()).max));
  const double least = std::exp2(-range / 2);
  if (total.device() == Device("cpu") && internal::has_value(total)) {
    if (const auto sum = total.item<double>(); sum >= least && std::isfinite(sum)) return {};
  }
  return where(isinf(total), std::exp2(-range * 3 / 4),
               where(total < least, std::exp2(range * 11 / 16), ones_like(total)));
}

}  // namespace

Tensor clip_grad_norm(Gradients& gradients, const std::vector<Parameter>& parameters,
                      double max_norm) {
  not_negative("clip_grad_norm", "max_norm", max_norm);
  const std::vector<Parameter> clipped = reached(gradients, parameters);
  if (clipped.empty()) return zeros({});
  // All have one precision, so that one scale suits them.
  DType least = float32;
  for (const Parameter& each : clipped) {
    if (each->dtype() == float64 || each->dtype() == complex128) least = float64;
  }
  std::vector<Tensor> given;
  for (const Parameter& each : clipped) given.push_back(gradients[each]);
  const bool has_started = internal::start_early(given);
  const Tensor total = sum_of_squares(given, least, has_started);
  const Tensor scale = scale_for(total);
  if (has_started) internal::eval_whole({scale, total});
  const Tensor unit = scale.defined() ? scale : ones_like(total);
  const Tensor norm =
      sqrt(scale.defined() ? sum_of_squares(given, least, has_started, scale) : total);
  // PyTorch adds this to the norm. It would swamp a limit that is not far larger.
  const double guard = max_norm >= 1e-3 ? 1e-6 : 0;
  const Tensor guarded = norm + guard * unit;
  const Tensor is_within = guarded / unit <= max_norm;
  // These stay apart, since their product may underflow.
  const Tensor first = where(is_within, 1, unit), second = where(is_within, 1, max_norm / guarded);
  if (has_started) internal::eval_whole({first, second, norm});
  for (std::size_t i = 0; i < clipped.size(); ++i) {
    const Tensor wide = at_least_as(least, given[i]);
    const Tensor scaled = scale.defined() ? wide * beside(first, wide) : wide;
    gradients.set(clipped[i], scaled * beside(second, scaled));
  }
  return norm / unit;
}

void clip_grad_value(Gradients& gradients, const std::vector<Parameter>& parameters,
                     double clip_value) {
  not_negative("clip_grad_value", "clip_value", clip_value);
  Gradients clipped = gradients;
  for (const Parameter& each : reached(gradients, parameters))
    clipped.set(each, clip(gradients[each], -clip_value, clip_value));
  gradients = std::move(clipped);
}

}  // namespace frit::nn
