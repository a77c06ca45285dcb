#include "tensor/history.hpp"

#include "base/error.hpp"
#include "tensor/tape.hpp"

namespace frit::tensor {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Levels& muted_levels() {
  thread_local Levels muted = 0;
  return muted;
}

Transform* inner_of(Transform* a, Transform& b) {
  if (a == nullptr) return &b;
  const auto [outer, inner] = a->level < b.level ? std::pair(a, &b) : std::pair(&b, a);
  const Transform* each = inner;
  while (each->level > outer->level) each = each->outer.get();
  if (each != outer) {
    fail<ValueError>(
        "grad: these tensors belong to transforms that run on different threads. Nest transforms "
        "on one thread, or pass stop_gradient(x) to the other.");
  }
  return inner;
}

// History from ended transforms is dropped, or state carried through a loop would keep all of it.
Saved::Saved(graph::Node& node, AutogradNode* history)
    : node_(&node),
      history_(history != nullptr && history->live_reasons().levels != 0 ? history : nullptr) {
  node.saves.fetch_add(1, std::memory_order_relaxed);
}

Saved::~Saved() {
  if (node_) node_->saves.fetch_sub(1, std::memory_order_relaxed);
}

void Saved::replace_node(Ref<graph::Node> other) {
  other->saves.fetch_add(1, std::memory_order_relaxed);
  std::exchange(node_, std::move(other))->saves.fetch_sub(1, std::memory_order_relaxed);
}

std::vector<Saved> save_all(std::span<const Tensor> tensors) {
  std::vector<Saved> saved;
  saved.reserve(tensors.size());
  for (const Tensor& each : tensors) saved.push_back(save(each));
  return saved;
}

std::vector<Tensor> tensors_of(const std::vector<Saved>& saved) {
  std::vector<Tensor> tensors;
  for (const Saved& each : saved) tensors.push_back(each.tensor());
  return tensors;
}

Reasons reasons_of(std::span<const Tensor> tensors) {
  Reasons reasons;
  for (const Tensor& each : tensors) reasons |= reasons_of(each);
  return reasons;
}

bool TapeRange::includes(const AutogradNode* node) const {
  return node != nullptr && (node->levels & level) != 0 && node->serial >= first_serial;
}

AutogradNode::AutogradNode(const Reasons& reasons, std::vector<Saved> own_inputs,
                           graph::Node& result, Rule own_rule)
    : levels(reasons.levels),
      serial(next_serial()),
      inputs(std::move(own_inputs)),
      rule(std::move(own_rule)),
      transform_(reasons.transform),
      result_(result, nullptr) {}

AutogradNode::~AutogradNode() {
  if ((levels & kTrackLevel) == 0) return;
  if (identity) --gradient_origins;
  leave_tape(*this);
}

bool AutogradNode::has_pullback() const {
  for (const Transform* each = transform_.get(); each != nullptr; each = each->outer.get()) {
    if (each->has_pullback) return true;
  }
  return false;
}

void AutogradNode::take_payload(Payload& payload) noexcept {
  payload.inputs.swap(inputs);
  payload.rule.swap(rule);
  payload.joint = std::move(joint);
  payload.result.emplace(std::move(result_));
}

Reasons AutogradNode::live_reasons() const {
  Reasons live{levels, transform_.get()};
  while (live.transform != nullptr && live.transform->ended)
    live = {live.levels & ~live.transform->level, live.transform->outer.get()};
  return live;
}

namespace {

/// A constant of the node's shape, which holds no memory. A node that depends on a tracer gives
/// another tracer, so that `vmap` still sees that it may vary, but does not keep its values. Loops
/// look up tracers and costly results by address, so those stay.
Ref<graph::Node> shape_only(graph::Node& node) {
  if (node.size == 1) return Ref(&node);
  if (node.tracer == 0) return graph::make_constant(node.device, node.dtype, node.shape, 0);
  using enum graph::Kind;
  const graph::Kind kind = node.kind();
  if (kind == kTracer || kind == kMatmul || kind == kOutput) return Ref(&node);
  return graph::make_tracer(node.device, node.dtype, node.shape, node.tracer);
}

bool is_read(const std::vector<Saved>& inputs, std::size_t number, Reads reads) {
  if (reads == Reads::kInputs || !is_inexact(inputs[number].dtype())) return true;
  if (reads == Reads::kOtherFactor) return inputs[1 - number].history() != nullptr;
  return reads == Reads::kDivisor && number == 1;
}

Ref<AutogradNode> make_node(graph::Node& result, const Reasons& reasons, std::vector<Saved> inputs,
                            AutogradNode::Rule rule, Reads reads) {
  if (reads == Reads::kDivisor && inputs[1].history() != nullptr) reads = Reads::kAll;
  for (std::size_t i = 0; reads != Reads::kAll && i < inputs.size(); ++i) {
    if (!is_read(inputs, i, reads)) inputs[i].replace_node(shape_only(inputs[i].node()));
  }
  const bool keeps_result = reads == Reads::kAll || reads == Reads::kResult;
  const Ref<graph::Node> kept = keeps_result ? Ref(&result) : shape_only(result);
  return Ref<AutogradNode>::make(reasons, std::move(inputs), *kept, std::move(rule));
}

void publish(AutogradNode& node) {
  if ((node.levels & kTrackLevel) != 0) enter_on_tape(node);
}

}  // namespace

Tensor make_leaf(const Tensor& value, Ref<Identity> identity, bool is_tracked) {
  const Ref<AutogradNode> leaf =
      make_node(node_of(value), {is_tracked ? kTrackLevel : 0}, {}, nullptr, Reads::kNone);
  leaf->identity = std::move(identity);
  if (is_tracked) ++gradient_origins;
  return Internals::make(Ref(&node_of(value)), leaf.get());
}

void attach_node(Tensor& result, const Reasons& reasons, std::vector<Saved> inputs,
                 AutogradNode::Rule rule, Reads reads) {
  Internals::set_history(
      result, make_node(node_of(result), reasons, std::move(inputs), std::move(rule), reads));
  publish(*Internals::history(result));
}

void attach_joint_nodes(std::vector<Tensor>& results, const std::vector<Reasons>& reasons,
                        std::vector<Saved> inputs, Ref<const JointRule> rule) {
  Reasons all;
  for (const Reasons& each : reasons) all |= each;
  // The call has no value of its own, and must not keep a result's alive.
  const Ref<graph::Node> nothing = graph::make_constant(node_of(results[0]).device, bool_, {}, 0);
  const auto call = Ref<AutogradNode>::make(all, std::move(inputs), *nothing, nullptr);
  call->joint = std::move(rule);
  publish(*call);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (reasons[i].levels == 0) continue;
    std::vector<Saved> link;
    link.emplace_back(*nothing, call.get());
    attach_node(results[i], reasons[i], std::move(link), nullptr);
    Internals::history(results[i])->result_number = i;
  }
}

}  // namespace frit::tensor
