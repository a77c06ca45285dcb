#include "frit/nn/clipping.hpp"

#include <cmath>
#include <set>

#include "frit/functions.hpp"
#include "frit/joining.hpp"
#include "frit/reduction.hpp"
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

Tensor wide(const Tensor& x) { return astype(x, widened(x.dtype())); }

/// A power of two, and so exact, by which the norm of any finite gradients becomes finite.
double safe_scale(const std::vector<Parameter>& parameters) {
  double count = 1;
  for (const Parameter& parameter : parameters) count += static_cast<double>(parameter->size());
  return std::exp2(-std::ceil(std::log2(count) / 2) - 1);
}

}  // namespace

Tensor clip_grad_norm(Gradients& gradients, const std::vector<Parameter>& parameters,
                      double max_norm) {
  not_negative("clip_grad_norm", "max_norm", max_norm);
  const std::vector<Parameter> clipped = reached(gradients, parameters);
  if (clipped.empty()) return zeros({});
  const double scale = safe_scale(clipped);
  std::vector<Tensor> norms;
  for (const Parameter& each : clipped) {
    const Tensor own = magnitude(wide(gradients[each]) * scale, {.axis = Axes()});
    norms.push_back(own.to_device(clipped[0]->device()));
  }
  const Tensor norm = magnitude(stack(norms));
  // PyTorch adds this to the norm. It would swamp a limit that is not far larger.
  const double guard = max_norm >= 1e-3 ? 1e-6 : 0;
  const Tensor guarded = norm + guard * scale;
  const Tensor is_within = guarded <= max_norm * scale;
  // These stay apart, since their quotient may underflow.
  const Tensor divisor = where(is_within, 1, guarded);
  const Tensor factor = where(is_within, ones_like(norm), max_norm * scale);
  for (const Parameter& each : clipped) {
    const Tensor gradient = wide(gradients[each]);
    const CreationOptions beside{gradient.dtype(), gradient.device()};
    gradients.set(each, gradient / asarray(divisor, beside) * asarray(factor, beside));
  }
  return norm / scale;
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
