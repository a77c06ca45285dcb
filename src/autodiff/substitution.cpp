// A node that depends on a tracer is never computed, so its edges can be read without the
// lock.

#include "autodiff/substitution.hpp"

#include "base/error.hpp"

namespace frit::autodiff {
namespace {

using graph::Node;

Node* input_of(const Node& node, std::size_t number) {
  return number < graph::kMaxInputs ? node.inputs()[number].get() : nullptr;
}

}  // namespace

Substitution::Substitution(std::string_view transform, std::optional<std::int64_t> examples)
    : op(transform), count(examples), serial(tensor::next_serial()) {}

Substitution::Substitution(Ref<Substitution> earlier)
    : op(earlier->op),
      count(earlier->count),
      serial(earlier->serial),
      earlier_(std::move(earlier)) {}

Tensor Substitution::tracer_for(const Examples& actual) {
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

void Substitution::remember(Node& node, const Examples& value) {
  known_.try_emplace(&node,
                     Known{Ref(&node), {tensor::node_of(value.tensor), nullptr}, value.is_batched});
}

Examples Substitution::at_hand(Node& node) const {
  if (node.tracer < serial) return {tensor::Internals::make(Ref(&node), nullptr)};
  for (const Substitution* each = this; each != nullptr; each = each->earlier_.get()) {
    const auto found = each->known_.find(&node);
    if (found != each->known_.end())
      return {found->second.value.tensor(), found->second.is_batched};
  }
  if (node.tracer == serial) return {};
  fail<ValueError>(
      "{}: a result depends on a tensor of shape {} that has no value, since it was kept from "
      "another function under vmap or checkpoint. Return it from there instead.",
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
      if (Node* input = input_of(*stack.back().first, stack.back().second++)) {
        use(*input);
      } else {
        work.push_back(stack.back().first);
        stack.pop_back();
      }
    }
  }
  return work;
}

// Each value has a handle until its last use, as in a program, so the laziness limit acts alike.
std::vector<Examples> Substitution::replay(std::span<Node* const> roots, bool remember_saved) {
  Slots slots;
  const auto take = [&](const Node& node) {
    Slot& slot = slots.at(&node);
    return --slot.uses == 0 ? std::move(slot.value) : slot.value;
  };
  for (Node* node : list_work(roots, slots)) {
    std::array<Examples, graph::kMaxInputs> inputs;
    std::size_t arity = 0;
    for (; input_of(*node, arity) != nullptr; ++arity)
      inputs[arity] = take(*input_of(*node, arity));
    Examples& value = slots.at(node).value;
    value = redo(*node, std::span(inputs).first(arity), count.value_or(1));
    if (remember_saved && node->saves > 0) remember(*node, value);
  }
  std::vector<Examples> values;
  values.reserve(roots.size());
  for (const Node* root : roots) values.push_back(take(*root));
  return values;
}

}  // namespace frit::autodiff
