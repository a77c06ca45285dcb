// Differentiation without a transform: `track`, `backward`, and keeping work out of the record.

#include <map>

#include "autodiff/checks.hpp"
#include "autodiff/reverse.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"

namespace frit {
namespace {

using tensor::Access;
using tensor::History;
using tensor::Levels;

const History* leaf_record(const Tensor& x) {
  const History* record = Access::history(x);
  return record != nullptr && record->inputs.empty() ? record : nullptr;
}

std::uint64_t serial_of(const Tensor& leaf) {
  const History* record = leaf_record(leaf);
  if (record == nullptr) {
    fail<ValueError>(
        "backward: gradients are kept for results of track, and this tensor of shape {} is not "
        "one.",
        leaf.shape());
  }
  return record->serial;
}

}  // namespace

Tensor track(const Tensor& x) {
  autodiff::check_floating("track", "the tensor", x);
  Tensor leaf = tensor::detached(x);
  tensor::set_record(leaf, {tensor::kTrackLevel}, {}, nullptr);
  return leaf;
}

bool detail::is_tracked(const Tensor& x) { return tensor::reasons_of(x).levels != 0; }

Tensor stop_gradient(const Tensor& x) { return tensor::detached(x); }

Gradients backward(const Tensor& loss) {
  autodiff::check_loss("backward", "the loss", loss);
  History* record = Access::history(loss);
  if (record == nullptr || (record->levels & tensor::kTrackLevel) == 0) {
    fail<ValueError>(
        "backward: the loss comes from no tracked tensor. Call track on the parameters, and "
        "compute it outside no_grad.");
  }
  const tensor::Muting mute(tensor::muted_levels() | tensor::kTrackLevel);
  Gradients gradients;
  gradients.by_leaf_ = autodiff::propagate({tensor::kTrackLevel}, {{record, ones_like(loss)}});
  return gradients;
}

bool Gradients::contains(const Tensor& leaf) const {
  const History* record = leaf_record(leaf);
  return record != nullptr && by_leaf_.contains(record->serial);
}

Tensor Gradients::operator[](const Tensor& leaf) const {
  const auto found = by_leaf_.find(serial_of(leaf));
  return found == by_leaf_.end() ? zeros_like(leaf) : found->second;
}

void Gradients::set(const Tensor& leaf, const Tensor& gradient) {
  const std::uint64_t serial = serial_of(leaf);
  if (gradient.shape() != leaf.shape()) {
    fail<ValueError>("Gradients: a tensor of shape {} cannot have a gradient of shape {}.",
                     leaf.shape(), gradient.shape());
  }
  by_leaf_[serial] = asarray(tensor::detached(gradient), {leaf.dtype(), leaf.device()});
}

Gradients& Gradients::operator+=(const Gradients& other) {
  // In the leaves' order, so that each step finds the plan of the last.
  std::map<std::uint64_t, Tensor> sums(other.by_leaf_.begin(), other.by_leaf_.end());
  std::vector<const Tensor*> with_values;
  for (auto& [serial, total] : sums) {
    if (const auto own = by_leaf_.find(serial); own != by_leaf_.end()) total = own->second + total;
    if (detail::has_value(total)) with_values.push_back(&total);
  }
  eval(with_values);
  for (auto& [serial, total] : sums) by_leaf_[serial] = std::move(total);
  return *this;
}

no_grad::no_grad() : muted_before_(std::exchange(tensor::muted_levels(), ~Levels{0})) {}
no_grad::~no_grad() { tensor::muted_levels() = muted_before_; }

}  // namespace frit
