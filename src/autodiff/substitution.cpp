// A node that depends on a tracer is never computed, so its edges can be read without the lock.

#include "autodiff/substitution.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace frit::autodiff {

using graph::Node;

Substitution::Substitution(std::string_view transform, std::optional<std::int64_t> batch_size,
                           std::uint64_t own_serial)
    : op(transform), count(batch_size), serial(own_serial) {}

Substitution::Substitution(Ref<Substitution> earlier)
    : op(earlier->op),
      count(earlier->count),
      serial(earlier->serial),
      earlier_(std::move(earlier)) {}

Tensor Substitution::tracer_for(const MaybeBatched& actual) {
  const Node& node = tensor::node_of(actual.tensor);
  const Shape shape(node.shape.begin() + (actual.is_batched ? 1 : 0), node.shape.end());
  Tensor tracer = tensor::wrap(graph::make_tracer(node.device, node.dtype, shape, serial));
  remember(tensor::node_of(tracer), actual);
  return tracer;
}

std::optional<ops::VmapScope> Substitution::open_scope() {
  if (!count) return std::nullopt;
  return std::optional<ops::VmapScope>(
      std::in_place, *count, [this](const Tensor& batch) { return tracer_for({batch, true}); });
}

void Substitution::remember(Node& node, const MaybeBatched& value) {
  known_.try_emplace(&node,
                     Known{Ref(&node), {tensor::node_of(value.tensor), nullptr}, value.is_batched});
}

MaybeBatched Substitution::at_hand(Node& node) const {
  if (node.tracer < serial) return {tensor::Internals::make(Ref(&node), nullptr)};
  for (const Substitution* each = this; each != nullptr; each = each->earlier_.get()) {
    const auto found = each->known_.find(&node);
    if (found != each->known_.end())
      return {found->second.value.tensor(), found->second.is_batched};
  }
  if (node.tracer == serial) return {};
  fail<ValueError>(
      "{}: a result depends on a tensor of shape {} that has no value, since it was kept from "
      "another function under vmap or checkpoint, or a loop's body. Return it from there instead.",
      op, node.shape);
}

std::vector<Node*> Substitution::list_work(std::span<Node* const> roots, Slots& slots) const {
  std::vector<Node*> work;
  std::vector<std::pair<Node*, std::size_t>> stack;
  const auto use = [&](Node& node) {
    Slot& slot = slots[&node];
    if (slot.uses++ > 0) return;
    slot.value = at_hand(node);
    if (!slot.value.tensor.defined()) stack.emplace_back(&node, 0);
  };
  for (Node* root : roots) {
    use(*root);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next < node->inputs().size()) {
        use(*node->inputs()[next++]);
      } else {
        work.push_back(node);
        stack.pop_back();
      }
    }
  }
  // A long graph is cut in the order in which it was made, so a replay must keep that order.
  std::ranges::sort(work, {}, &Node::serial);
  return work;
}

std::vector<MaybeBatched> Substitution::replay(std::span<Node* const> roots, bool remember_saved) {
  std::vector<MaybeBatched> values(roots.size());
  replay(roots, remember_saved,
         [&](std::size_t i, MaybeBatched value) { values[i] = std::move(value); });
  return values;
}

// Each value has a handle until its last use, as in a program, so the laziness limit acts alike.
void Substitution::replay(std::span<Node* const> roots, bool remember_saved,
                          const std::function<void(std::size_t, MaybeBatched)>& deliver) {
  Slots slots;
  const auto take = [&](const Node& node) {
    Slot& slot = slots.at(&node);
    return --slot.uses == 0 ? std::move(slot.value) : slot.value;
  };
  std::vector<std::size_t> waiting(roots.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::stable_sort(waiting, {}, [&](std::size_t i) { return roots[i]->serial; });
  auto next = waiting.begin();
  for (Node* node : list_work(roots, slots)) {
    for (; next != waiting.end() && roots[*next]->serial < node->serial; ++next)
      deliver(*next, take(*roots[*next]));
    std::vector<MaybeBatched> inputs;
    for (const Ref<Node>& input : node->operands()) inputs.push_back(take(*input));
    if (node->kind() == graph::Kind::kPrimitive) {
      // Its outputs find their values where its destinations' would be.
      const std::vector<MaybeBatched> outputs = redo_primitive(*node, inputs, count.value_or(1));
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        Slot& destination = slots.at(node->destinations()[i].get());
        if (--destination.uses > 0) destination.value = outputs[i];
      }
      continue;
    }
    MaybeBatched& value = slots.at(node).value;
    value = redo(*node, inputs, count.value_or(1));
    if (remember_saved && node->saves > 0) remember(*node, value);
  }
  for (; next != waiting.end(); ++next) deliver(*next, take(*roots[*next]));
}

}  // namespace frit::autodiff
