// `Gradients`, which are kept under the identities of their leaves.

#include <algorithm>
#include <map>

#include "autodiff/cotangent_sum.hpp"
#include "base/error.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"
#include "internal/index_checks.hpp"
#include "internal/mutation.hpp"
#include "tensor/history.hpp"

namespace frit {

std::optional<std::uint64_t> internal::key_of_leaf(const Tensor& x) {
  const tensor::AutogradNode* node = tensor::Internals::history(x);
  return node != nullptr && node->identity ? std::optional(node->identity->key) : std::nullopt;
}

namespace {

std::uint64_t key_of(const Tensor& leaf) {
  if (const auto key = internal::key_of_leaf(leaf)) return *key;
  fail<ValueError>(
      "backward: gradients are kept for parameters and for results of track, and this tensor of "
      "shape {} is neither. Update a result of track within no_grad, or track it again.",
      leaf.shape());
}

}  // namespace

bool Gradients::contains(const Tensor& leaf) const {
  const auto key = internal::key_of_leaf(leaf);
  return key && by_leaf_.contains(*key);
}

Tensor Gradients::operator[](const Tensor& leaf) const {
  const auto found = by_leaf_.find(key_of(leaf));
  if (found == by_leaf_.end()) return zeros_like(leaf);
  return asarray(found->second, {leaf.dtype(), leaf.device()});
}

void Gradients::set(const Tensor& leaf, const Tensor& gradient) {
  const std::uint64_t key = key_of(leaf);
  if (gradient.shape() != leaf.shape()) {
    fail<ValueError>("Gradients: a tensor of shape {} cannot have a gradient of shape {}.",
                     leaf.shape(), gradient.shape());
  }
  Tensor converted = asarray(tensor::detached(gradient), {leaf.dtype(), leaf.device()});
  by_leaf_[key] = std::move(converted);
}

bool Gradients::erase(const Tensor& leaf) { return by_leaf_.erase(key_of(leaf)) > 0; }

std::vector<Tensor> Gradients::values() const {
  std::vector<Tensor> all;
  for (const auto& [key, gradient] : by_leaf_) all.push_back(gradient);
  return all;
}

std::vector<std::uint64_t> detail::keys_of(const Gradients& gradients) {
  std::vector<std::uint64_t> keys;
  for (const auto& [key, gradient] : gradients.by_leaf_) keys.push_back(key);
  return keys;
}

std::vector<Tensor> detail::add_lazily(Gradients& total, const Gradients& other) {
  std::map<std::uint64_t, Tensor> sums = other.by_leaf_;
  std::vector<Tensor> with_values;
  for (auto& [key, sum] : sums) {
    if (const auto own = total.by_leaf_.find(key); own != total.by_leaf_.end())
      sum = autodiff::accumulated(own->second.to_device(sum.device()), sum);
    if (internal::has_value(sum)) with_values.push_back(sum);
  }
  internal::run_index_checks(with_values);
  for (auto& [key, sum] : sums) total.by_leaf_[key] = std::move(sum);
  return with_values;
}

Gradients& Gradients::operator+=(const Gradients& other) {
  eval(detail::add_lazily(*this, other));
  return *this;
}

Gradients& Gradients::scale(Tensor (*op)(const Operand&, const Operand&), const Operand& factor) {
  const Tensor* given = factor.tensor();
  if (given != nullptr && given->ndim() != 0) {
    fail<ValueError>("Gradients: they are scaled by one number, not by a tensor of shape {}.",
                     given->shape());
  }
  std::map<std::uint64_t, Tensor> scaled = by_leaf_;
  for (auto& [key, gradient] : scaled) {
    const CreationOptions wide{widened(gradient.dtype()), gradient.device()};
    gradient = op(asarray(gradient, wide), given != nullptr ? asarray(stop_gradient(*given), wide)
                                                            : asarray(factor.scalar(), wide));
  }
  by_leaf_ = std::move(scaled);
  return *this;
}

Gradients& Gradients::operator*=(const Operand& factor) { return scale(multiply, factor); }
Gradients& Gradients::operator/=(const Operand& divisor) { return scale(divide, divisor); }

}  // namespace frit
