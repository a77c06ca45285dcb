#include "autodiff/staging.hpp"

#include <algorithm>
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

/// The rule of a stand-in, whose one input is its argument. The call's own backward pass ends
/// there, so only one that starts inside the function applies it.
struct StandIn {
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

/// The record's rule, if it is a stand-in for the tracers with this serial.
const StandIn* as_stand_in(const AutogradNode* record, std::uint64_t serial) {
  const StandIn* rule = record != nullptr ? record->rule.target<StandIn>() : nullptr;
  return rule != nullptr && rule->serial == serial ? rule : nullptr;
}

/// The records that the function made and its outputs come from, earliest first.
std::vector<AutogradNode*> records_made(std::uint64_t serial,
                                        const std::vector<Examples>& outputs) {
  std::vector<AutogradNode*> records;
  std::unordered_set<const AutogradNode*> seen;
  const auto add = [&](AutogradNode* record) {
    if (record != nullptr && record->serial > serial && as_stand_in(record, serial) == nullptr &&
        seen.insert(record).second)
      records.push_back(record);
  };
  for (const Examples& output : outputs) add(Internals::history(output.tensor));
  for (std::size_t next = 0; next < records.size(); ++next) {  // NOLINT(modernize-loop-convert)
    for (const tensor::Saved& input : records[next]->inputs) add(input.history());
  }
  std::ranges::sort(records, {}, &AutogradNode::serial);
  return records;
}

/// The records that the call's backward pass goes through. Under a count, those that are the same
/// for all examples are left out, so that they are passed once, with the sum of the cotangents.
std::vector<AutogradNode*> records_inside(const Substitution& substitution,
                                          const std::vector<Examples>& outputs) {
  std::vector<AutogradNode*> records = records_made(substitution.serial, outputs);
  std::unordered_set<const AutogradNode*> inside;
  const auto varies = [&](const tensor::Saved& input) {
    return input.node().tracer >= substitution.serial || inside.contains(input.history()) ||
           as_stand_in(input.history(), substitution.serial) != nullptr;
  };
  for (const AutogradNode* record : records) {
    if (record->inputs.empty() && !record->joint) continue;
    const bool may_vary = record->result_node().tracer >= substitution.serial ||
                          std::ranges::any_of(record->inputs, varies);
    if (record->joint || may_vary || !substitution.count) inside.insert(record);
  }
  std::erase_if(records, [&](const AutogradNode* record) { return !inside.contains(record); });
  return records;
}

class StagedCall final : public tensor::JointRule {
 public:
  StagedCall(Ref<Substitution> substitution, const std::vector<Examples>& outputs)
      : substitution_(std::move(substitution)) {
    const auto lock = tensor::lock_tape();
    const std::vector<AutogradNode*> records = records_inside(*substitution_, outputs);
    for (AutogradNode* record : records) pins_.add(*record);
    const auto note = [&](AutogradNode* record) {
      if (record == nullptr ||
          std::ranges::binary_search(records, record->serial, {}, &AutogradNode::serial))
        return;
      const StandIn* own = as_stand_in(record, substitution_->serial);
      if (own != nullptr) pins_.add(*record);
      exits_.try_emplace(record, own != nullptr ? Exit{record->inputs[0].history(), own->is_batched}
                                                : Exit{record, false});
    };
    for (const Examples& output : outputs) {
      outputs_.emplace_back(Ref(Internals::history(output.tensor)), output.is_batched);
      note(Internals::history(output.tensor));
    }
    for (const AutogradNode* record : records) {
      for (const tensor::Saved& input : record->inputs) note(input.history());
    }
  }

  /// The records outside the call that its results come from.
  std::vector<tensor::Saved> inputs() const {
    std::vector<tensor::Saved> saved;
    const Ref<graph::Node> nothing = graph::make_constant(tensor::host_device(), bool_, {}, 0);
    saved.reserve(exits_.size());
    const auto lock = tensor::lock_tape();
    for (const auto& [record, exit] : exits_) {
      AutogradNode& source = *exit.source;
      saved.emplace_back(source.on_tape.is_released ? *nothing : source.result_node(), &source);
    }
    return saved;
  }

  /// With a handle on it, a result is stored unless that takes more memory than what it is made
  /// from.
  void hold(const Tensor& result) { held_.push_back(result); }

  std::vector<Contribution> pull_back(const tensor::TapeRange& range,
                                      const std::vector<Tensor>& cotangents) const override {
    const auto substitution = Ref<Substitution>::make(substitution_);
    const auto scope = substitution->open_scope();
    std::vector<Contribution> seeds;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      const auto& [record, is_batched] = outputs_[i];
      if (cotangents[i].defined())
        seeds.push_back({record.get(), stand_in(*substitution, {cotangents[i], is_batched})});
    }
    std::vector<Contribution> terms;
    std::vector<Examples> outputs;
    propagate(range, std::move(seeds), [&](const Contribution& term) {
      const auto exit = exits_.find(term.record);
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
  /// Where a cotangent leaves the function for a record outside: an argument's, or one that it
  /// closes over.
  struct Exit {
    AutogradNode* source;
    bool is_batched;
  };

  Ref<Substitution> substitution_;
  /// Their records keep all the others alive.
  std::vector<std::pair<Ref<AutogradNode>, bool>> outputs_;
  std::unordered_map<const AutogradNode*, Exit> exits_;
  std::vector<Tensor> held_;
  /// The records inside live exactly as long as the call's own.
  tensor::Pins pins_;
};

/// No node may read one without elements, so an empty batch has nothing replayed.
std::vector<Tensor> results_for_no_example(const std::vector<Examples>& outputs) {
  std::vector<Tensor> results;
  for (const auto& [tensor, is_batched] : outputs)
    results.push_back(is_batched ? stacked({zeros_like(tensor)}, 0) : zeros_like(tensor));
  return results;
}

std::vector<Tensor> batched_results(Substitution& substitution,
                                    const std::vector<Examples>& outputs, bool is_recorded) {
  const std::int64_t count = *substitution.count;
  if (count == 0) return results_for_no_example(outputs);
  std::vector<graph::Node*> roots;
  std::vector<SumOverExamples> sums;
  for (const auto& [tensor, is_batched] : outputs) {
    if (is_batched) {
      roots.push_back(&node_of(tensor));
    } else {
      const auto& needs = sums.emplace_back(node_of(tensor), substitution.serial).needs();
      roots.insert(roots.end(), needs.begin(), needs.end());
    }
  }
  const std::vector<Examples> values = substitution.replay(roots, is_recorded);
  std::span<const Examples> rest = values;
  auto sum = sums.begin();
  std::vector<Tensor> results;
  for (const Examples& output : outputs) {
    const std::size_t taken = output.is_batched ? 1 : sum->needs().size();
    results.push_back(output.is_batched ? stacked(rest[0], count)
                                        : (sum++)->from(rest.first(taken), count));
    rest = rest.subspan(taken);
  }
  return results;
}

std::vector<Tensor> plain_results(Substitution& substitution,
                                  const std::vector<Examples>& outputs) {
  std::vector<graph::Node*> roots;
  for (const Examples& output : outputs) roots.push_back(&node_of(output.tensor));
  std::vector<Tensor> results;
  for (const Examples& value : substitution.replay(roots, false)) {
    substitution.remember(*roots[results.size()], value);
    results.push_back(value.tensor);
  }
  return results;
}

}  // namespace

Tensor stand_in(Substitution& substitution, const Examples& argument) {
  Tensor tracer = substitution.tracer_for(argument);
  return tensor::recorded(std::move(tracer), {&argument.tensor},
                          StandIn{substitution.op, substitution.serial, argument.is_batched});
}

std::vector<Tensor> finish_call(const Ref<Substitution>& substitution,
                                const std::vector<Examples>& outputs) {
  std::vector<tensor::Reasons> reasons;
  for (const Examples& output : outputs) reasons.push_back(tensor::reasons_of(output.tensor));
  const bool is_recorded = std::ranges::any_of(reasons, &tensor::Reasons::levels);
  std::vector<Tensor> results = substitution->count
                                    ? batched_results(*substitution, outputs, is_recorded)
                                    : plain_results(*substitution, outputs);
  if (!is_recorded) return results;
  const auto call = Ref<StagedCall>::make(substitution, outputs);
  if (call->saves_memory()) {
    for (const Tensor& result : results) call->hold(result);
  }
  tensor::attach_joint_nodes(results, reasons, call->inputs(), call);
  return results;
}

}  // namespace frit::autodiff
