// The backward pass. Rules are written with ordinary operations, so it fuses like any other code,
// and is itself recorded for the transforms that enclose it.

#include "autodiff/reverse.hpp"

#include <algorithm>
#include <map>

#include "frit/evaluation.hpp"
#include "internal/long_steps.hpp"

namespace frit::autodiff {
namespace {

using tensor::AutogradNode;
using tensor::Contribution;

class BackwardPass {
 public:
  BackwardPass(const tensor::TapeRange& range, const Interceptor& intercept)
      : range_(range), intercept_(intercept) {}

  void add(const Contribution& term, const CotangentSum* origin = nullptr) {
    if (!range_.includes(term.node) || (intercept_ && intercept_(term))) return;
    waiting_for(*term.node).sum.add(term.cotangent, origin);
  }

  Cotangents run() {
    Cotangents reached;
    while (!waiting_.empty()) {
      auto [node, sum, of_results] = std::move(waiting_.extract(waiting_.begin()).mapped());
      sum.round();
      const Tensor& total = sum.total();
      if (node->joint) {
        pass_through_call(*node->joint, std::move(of_results));
      } else if (node->serial <= range_.last_leaf || node->inputs.empty()) {
        reached.emplace(node->serial, total);
      } else if (!node->rule) {
        std::vector<Tensor>& all = waiting_for(*node->inputs[0].history()).of_results;
        all.resize(std::max(all.size(), node->result_number + 1));
        all[node->result_number] = total;
      } else {
        pass_through_op(*node, sum);
      }
    }
    return reached;
  }

 private:
  struct Waiting {
    AutogradNode* node = nullptr;
    CotangentSum sum{};
    /// For a call with several results.
    std::vector<Tensor> of_results{};
  };

  Waiting& waiting_for(AutogradNode& node) {
    return waiting_.try_emplace(node.serial, Waiting{&node}).first->second;
  }

  void pass_through_op(AutogradNode& node, const CotangentSum& sum) {
    const auto is_wanted = [&](std::size_t i) {
      return i < node.inputs.size() && range_.includes(node.inputs[i].history());
    };
    Tensor next;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_wanted(i)) continue;
      Tensor term = next.defined() ? std::exchange(next, {}) : node.rule(node, i, sum.total());
      // An assignment's rule clears a part for its base, and then reads it for its source. The
      // other way round, it can be cleared in place.
      if (i == 0 && is_wanted(1) && clears_a_part(term, sum.total())) {
        next = node.rule(node, 1, sum.total());
        term = cleared_after(term, next);
      }
      add({node.inputs[i].history(), std::move(term)}, &sum);
    }
  }

  void pass_through_call(const tensor::JointRule& rule, std::vector<Tensor> cotangents) {
    std::vector<Contribution> terms = rule.pull_back(range_, std::exchange(cotangents, {}));
    for (Contribution& term : terms) add({term.node, std::exchange(term.cotangent, {})});
    if (!rule.saves_memory()) return;
    std::vector<const Tensor*> totals;
    for (const Contribution& term : terms) {
      const auto found = waiting_.find(term.node->serial);
      if (found != waiting_.end() && tensor::node_of(found->second.sum.total()).tracer == 0)
        totals.push_back(&found->second.sum.total());
    }
    eval(totals);
  }

  const tensor::TapeRange& range_;
  const Interceptor& intercept_;
  /// Latest first, so that a node is processed after all its users.
  std::map<std::uint64_t, Waiting, std::greater<>> waiting_;
};

}  // namespace

Cotangents propagate(const tensor::TapeRange& range, std::vector<Contribution> seeds,
                     const Interceptor& intercept) {
  Cotangents reached;
  {
    const internal::WholePass whole;
    BackwardPass pass(range, intercept);
    for (Contribution& seed : seeds) pass.add(std::exchange(seed, {}));
    reached = pass.run();
  }
  std::vector<Tensor> results;
  results.reserve(reached.size());
  for (const auto& [serial, cotangent] : reached) results.push_back(cotangent);
  internal::WholePass::finish(results);
  return reached;
}

}  // namespace frit::autodiff
