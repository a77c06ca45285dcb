#include "frit/nn/clipping.hpp"

#include <set>

#include "frit/functions.hpp"
#include "frit/reduction.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

/// The leaves that have a gradient, each once.
std::vector<Tensor> reached(const Gradients& gradients, const std::vector<Parameter>& parameters) {
  std::vector<Tensor> leaves;
  std::set<const Tensor*> seen;
  for (const Parameter& parameter : parameters) {
    if (gradients.contains(parameter) && seen.insert(&*parameter).second)
      leaves.push_back(parameter);
  }
  return leaves;
}

Tensor wide(const Tensor& x) { return astype(x, widened(x.dtype())); }

}  // namespace

Tensor clip_grad_norm(Gradients& gradients, const std::vector<Parameter>& parameters,
                      double max_norm) {
  constexpr double kGuard = 1e-6;  // PyTorch's.
  not_negative("clip_grad_norm", "max_norm", max_norm);
  const std::vector<Tensor> leaves = reached(gradients, parameters);
  if (leaves.empty()) return zeros({});
  Tensor total;
  for (const Tensor& leaf : leaves) {
    const Tensor gradient = wide(gradients[leaf]);
    const Tensor squares = sum(square(is_complex(leaf.dtype()) ? abs(gradient) : gradient));
    total = total.defined() ? total + squares.to_device(total.device()) : squares;
  }
  Tensor norm = sqrt(total);
  const Tensor factor = minimum(max_norm / (norm + kGuard), 1);
  for (const Tensor& leaf : leaves) {
    const Tensor gradient = wide(gradients[leaf]);
    gradients.set(leaf, gradient * asarray(factor, {gradient.dtype(), leaf.device()}));
  }
  return norm;
}

void clip_grad_value(Gradients& gradients, const std::vector<Parameter>& parameters,
                     double clip_value) {
  not_negative("clip_grad_value", "clip_value", clip_value);
  Gradients clipped = gradients;
  for (const Tensor& leaf : reached(gradients, parameters))
    clipped.set(leaf, clip(gradients[leaf], -clip_value, clip_value));
  gradients = std::move(clipped);
}

}  // namespace frit::nn
