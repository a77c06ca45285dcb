#include "autodiff/staging.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "autodiff/reverse.hpp"
#include "base/error.hpp"
#include "frit/creation.hpp"
#include "tensor/devices.hpp"
#include "tensor/tape.hpp"

namespace frit::autodiff {
namespace {

using tensor::AutogradNode;
using tensor::Contribution;
using tensor::Internals;
using tensor::node_of;

/// The reverse rule of a tracer, whose one input is the real argument. The staged backward pass
/// stops at tracers, so only a `backward` inside the function ever applies this.
struct TracerRule {
  std::string_view op;
  std::uint64_t serial;
  bool is_batched;

  Tensor operator()(AutogradNode&, std::size_t, const Tensor&) const {
    fail<ValueError>(
        "backward: the loss comes from a tracked argument of a function under {0}, and gradients "
        "cannot leave that before it returns. Use grad there, or call backward outside {0}.",
        op);
  }
};

/// The autograd node's rule, if it is that of a tracer with this serial.
const TracerRule* as_tracer_rule(const AutogradNode* node, std::uint64_t serial) {
  const TracerRule* rule = node != nullptr ? node->rule.target<TracerRule>() : nullptr;
  return rule != nullptr && rule->serial == serial ? rule : nullptr;
}

/// The autograd nodes that the function made and its outputs come from, earliest first.
std::vector<AutogradNode*> nodes_made(std::uint64_t serial,
                                      const std::vector<MaybeBatched>& outputs) {
  std::vector<AutogradNode*> nodes;
  std::unordered_set<const AutogradNode*> seen;
  const auto add = [&](AutogradNode* node) {
    if (node != nullptr && node->serial > serial && as_tracer_rule(node, serial) == nullptr &&
        seen.insert(node).second)
      nodes.push_back(node);
  };
  for (const MaybeBatched& output : outputs) add(Internals::history(output.tensor));
  for (std::size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert)
    for (const tensor::Saved& input : nodes[next]->inputs) add(input.history());
  }
  std::ranges::sort(nodes, {}, &AutogradNode::serial);
  return nodes;
}

/// The autograd nodes that the call's backward pass goes through. Under `vmap`, those that are not
/// batched are left out, so that they are passed once, with the sum of the cotangents.
std::vector<AutogradNode*> nodes_inside(const Substitution& substitution,
                                        const std::vector<MaybeBatched>& outputs) {
  std::vector<AutogradNode*> nodes = nodes_made(substitution.serial, outputs);
  std::unordered_set<const AutogradNode*> inside;
  const auto varies = [&](const tensor::Saved& input) {
    return input.node().tracer >= substitution.serial || inside.contains(input.history()) ||
           as_tracer_rule(input.history(), substitution.serial) != nullptr;
  };
  for (const AutogradNode* node : nodes) {
    if (node->inputs.empty() && !node->joint) continue;
    const bool may_vary = node->result_node().tracer >= substitution.serial ||
                          std::ranges::any_of(node->inputs, varies);
    if (node->joint || may_vary || !substitution.count) inside.insert(node);
  }
  std::erase_if(nodes, [&](const AutogradNode* node) { return !inside.contains(node); });
  return nodes;
}

class StagedCall final : public tensor::JointRule {
 public:
  StagedCall(Ref<Substitution> substitution, const std::vector<MaybeBatched>& outputs,
             const std::vector<Tensor>& results)
      : substitution_(std::move(substitution)),
        held_(substitution_->count ? std::vector<Tensor>() : results) {
    const auto lock = tensor::lock_tape();
    const std::vector<AutogradNode*> nodes = nodes_inside(*substitution_, outputs);
    for (AutogradNode* node : nodes) pins_.add(*node);
    const auto note = [&](AutogradNode* node) {
      if (node == nullptr ||
          std::ranges::binary_search(nodes, node->serial, {}, &AutogradNode::serial))
        return;
      const TracerRule* own = as_tracer_rule(node, substitution_->serial);
      if (own != nullptr) pins_.add(*node);
      exits_.try_emplace(node, own != nullptr ? Exit{node->inputs[0].history(), own->is_batched}
                                              : Exit{node, false});
    };
    for (const MaybeBatched& output : outputs) {
      outputs_.emplace_back(Ref(Internals::history(output.tensor)), output.is_batched);
      note(Internals::history(output.tensor));
    }
    for (const AutogradNode* node : nodes) {
      for (const tensor::Saved& input : node->inputs) note(input.history());
    }
  }

  /// The nodes outside the call that its results come from.
  std::vector<tensor::Saved> inputs() const {
    std::vector<tensor::Saved> saved;
    const Ref<graph::Node> nothing = graph::make_constant(tensor::host_device(), bool_, {}, 0);
    saved.reserve(exits_.size());
    const auto lock = tensor::lock_tape();
    for (const auto& [node, exit] : exits_) {
      AutogradNode& source = *exit.source;
      saved.emplace_back(source.on_tape.is_released ? *nothing : source.result_node(), &source);
    }
    return saved;
  }

  std::vector<Contribution> pull_back(const tensor::TapeRange& range,
                                      const std::vector<Tensor>& cotangents) const override {
    const auto substitution = Ref<Substitution>::make(substitution_);
    const auto scope = substitution->open_scope();
    std::vector<Contribution> seeds;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      const auto& [node, is_batched] = outputs_[i];
      if (cotangents[i].defined())
        seeds.push_back({node.get(), trace_argument(*substitution, {cotangents[i], is_batched})});
    }
    std::vector<Contribution> terms;
    std::vector<MaybeBatched> outputs;
    propagate(range, std::move(seeds), [&](const Contribution& term) {
      const auto exit = exits_.find(term.node);
      if (exit == exits_.end()) return false;
      terms.push_back({exit->second.source, {}});
      outputs.push_back({term.cotangent, exit->second.is_batched});
      return true;
    });
    std::vector<Tensor> results = finish_call(substitution, outputs);
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i].cotangent = std::move(results[i]);
    return terms;
  }

  bool saves_memory() const override { return !substitution_->count; }

 private:
  /// Where a cotangent leaves the function, for an argument or a tensor that it closes over.
  struct Exit {
    AutogradNode* source;
    bool is_batched;
  };

  Ref<Substitution> substitution_;
  /// Their nodes keep all the others alive.
  std::vector<std::pair<Ref<AutogradNode>, bool>> outputs_;
  std::unordered_map<const AutogradNode*, Exit> exits_;
  /// Under `checkpoint`, handles make evaluation store results, unless their inputs are smaller.
  std::vector<Tensor> held_;
  /// The nodes inside live exactly as long as the call's own.
  tensor::Pins pins_;
};

/// No node may read one without elements, so an empty batch has nothing replayed.
std::vector<Tensor> results_for_empty_batch(const std::vector<MaybeBatched>& outputs) {
  std::vector<Tensor> results;
  for (const auto& [tensor, is_batched] : outputs)
    results.push_back(is_batched ? stacked({zeros_like(tensor)}, 0) : zeros_like(tensor));
  return results;
}

std::vector<Tensor> batched_results(Substitution& substitution,
                                    const std::vector<MaybeBatched>& outputs, bool has_history) {
  const std::int64_t count = *substitution.count;
  if (count == 0) return results_for_empty_batch(outputs);
  struct Output {
    std::optional<SumOverBatch> sum;
    std::vector<MaybeBatched> values;
  };
  std::vector<Output> pending(outputs.size());
  std::vector<graph::Node*> roots;
  // For each root, the number of its output and its place among that one's values.
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    graph::Node& node = node_of(outputs[i].tensor);
    auto& [sum, values] = pending[i];
    if (!outputs[i].is_batched) sum.emplace(node, substitution.serial);
    for (graph::Node* root : sum ? sum->needs() : std::vector{&node}) {
      roots.push_back(root);
      places.emplace_back(i, values.size());
      values.emplace_back();
    }
  }
  // A weight's gradient that came after all the other work would keep its cotangent until then.
  std::vector<Tensor> results(outputs.size());
  substitution.replay(roots, has_history, [&](std::size_t root, MaybeBatched value) {
    const auto [i, place] = places[root];
    auto& [sum, values] = pending[i];
    values[place] = std::move(value);
    if (!std::ranges::all_of(values, &Tensor::defined, &MaybeBatched::tensor)) return;
    results[i] = sum ? sum->from(values, count) : stacked(values[0], count);
    values.clear();
  });
  return results;
}

std::vector<Tensor> plain_results(Substitution& substitution,
                                  const std::vector<MaybeBatched>& outputs) {
  std::vector<graph::Node*> roots;
  for (const MaybeBatched& output : outputs) roots.push_back(&node_of(output.tensor));
  std::vector<Tensor> results;
  for (const MaybeBatched& value : substitution.replay(roots, false)) {
    substitution.remember(*roots[results.size()], value);
    results.push_back(value.tensor);
  }
  return results;
}

}  // namespace

Tensor trace_argument(Substitution& substitution, const MaybeBatched& argument) {
  Tensor tracer = substitution.tracer_for(argument);
  return tensor::recorded(std::move(tracer), {&argument.tensor},
                          TracerRule{substitution.op, substitution.serial, argument.is_batched});
}

std::vector<Tensor> finish_call(const Ref<Substitution>& substitution,
                                const std::vector<MaybeBatched>& outputs) {
  std::vector<tensor::Reasons> reasons;
  for (const MaybeBatched& output : outputs) reasons.push_back(tensor::reasons_of(output.tensor));
  const bool has_history = std::ranges::any_of(reasons, &tensor::Reasons::levels);
  std::vector<Tensor> results = substitution->count
                                    ? batched_results(*substitution, outputs, has_history)
                                    : plain_results(*substitution, outputs);
  if (!has_history) return results;
  const auto call = Ref<StagedCall>::make(substitution, outputs, results);
  tensor::attach_joint_nodes(results, reasons, call->inputs(), call);
  return results;
}

}  // namespace frit::autodiff
