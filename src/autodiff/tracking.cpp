// Differentiation without a transform: `track`, `backward`, `stop_gradient` and `no_grad`.

#include "autodiff/reverse.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "internal/long_steps.hpp"
#include "internal/mutation.hpp"
#include "tensor/tape.hpp"

namespace frit {
namespace {

using tensor::AutogradNode;
using tensor::Internals;
using tensor::Levels;

AutogradNode* leaf_node(const Tensor& x) {
  AutogradNode* node = Internals::history(x);
  return node != nullptr && node->identity ? node : nullptr;
}

}  // namespace

Tensor track(const Tensor& x) {
  autodiff::check_floating("track", "the tensor", x);
  return internal::next_leaf({}, x, true);
}

Tensor internal::next_leaf(const Tensor& former, const Tensor& value, bool is_tracked) {
  AutogradNode* node = leaf_node(former);
  if (node == nullptr) return tensor::make_leaf(value, Ref<tensor::Identity>::make(), is_tracked);
  Tensor leaf = tensor::make_leaf(value, node->identity, is_tracked);
  const bool has_users = node->levels != 0 && node->references() > 1;
  if (has_users && &tensor::node_of(former) != &tensor::node_of(value))
    tensor::note_replaced(*node);
  return leaf;
}

Tensor internal::in_place_of(const Tensor& former, Tensor value) {
  AutogradNode* node = Internals::history(former);
  if (node == nullptr || internal::is_tracked(former) || internal::is_tracked(value) ||
      node->live_reasons().levels == 0)
    return value;
  if (node->identity) return next_leaf(former, value, true);
  return Internals::make(Ref(&tensor::node_of(value)), node);
}

bool internal::has_value(const Tensor& x) { return tensor::node_of(x).tracer == 0; }

bool internal::is_computed(const Tensor& x) { return tensor::node_of(x).is_computed(); }

bool internal::is_tracked(const Tensor& x) { return tensor::reasons_of(x).levels != 0; }

bool internal::is_in_transform(const Tensor& x) {
  return (tensor::reasons_of(x).levels & ~(tensor::kTrackLevel | tensor::kLoopLevel)) != 0;
}

Tensor stop_gradient(const Tensor& x) { return tensor::detached(x); }

Gradients backward(const Tensor& loss) {
  autodiff::check_loss("backward", "the loss", loss);
  const Ref node(Internals::history(loss));
  if (!node || (node->levels & tensor::kTrackLevel) == 0) {
    fail<ValueError>(
        "backward: the loss comes from no tracked tensor. Call track on the parameters, and "
        "compute it outside no_grad.");
  }
  if ((node->levels & tensor::kLoopLevel) != 0) {
    fail<ValueError>(
        "backward: the loss comes from a loop's carry or slice, and gradients cannot leave a body "
        "before the loop ends. Use grad or stop_gradient there, or call backward after the loop.");
  }
  internal::start_early({loss});
  const tensor::Muting mute(tensor::muted_levels() | tensor::kTrackLevel);
  const Tensor seed = ones_like(loss);
  tensor::Pins pins;
  const std::vector<const AutogradNode*> leaves = tensor::begin_backward(*node, pins);
  const autodiff::Cotangents reached =
      autodiff::propagate({tensor::kTrackLevel}, {{node.get(), seed}});
  Gradients gradients;
  for (const AutogradNode* leaf : leaves) {
    const auto found = reached.find(leaf->serial);
    if (found == reached.end()) continue;
    Tensor& total = gradients.by_leaf_[leaf->identity->key];
    total = autodiff::accumulated(total, found->second);
  }
  return gradients;
}

no_grad::no_grad() : muted_before_(std::exchange(tensor::muted_levels(), ~Levels{0})) {}
no_grad::~no_grad() { tensor::muted_levels() = muted_before_; }

}  // namespace frit
