// The backward pass. Rules are written with ordinary operations, so it fuses like any other code,
// and is itself recorded for the transforms that enclose it.

#include "autodiff/reverse.hpp"

#include <algorithm>
#include <map>

#include "base/dtype.hpp"
#include "frit/elementwise.hpp"
#include "frit/evaluation.hpp"

namespace frit::autodiff {
namespace {

using tensor::AutogradNode;
using tensor::Contribution;

class BackwardPass {
 public:
  BackwardPass(const tensor::TapeRange& range, const Interceptor& intercept)
      : range_(range), intercept_(intercept) {}

  void add(const Contribution& term) {
    if (!range_.includes(term.node) || (intercept_ && intercept_(term))) return;
    Waiting& waiting = waiting_for(*term.node);
    waiting.dtype = term.cotangent.dtype();
    waiting.total = accumulated(waiting.total, term.cotangent);
  }

  Cotangents run() {
    Cotangents reached;
    while (!waiting_.empty()) {
      auto [node, total, dtype, of_results] =
          std::move(waiting_.extract(waiting_.begin()).mapped());
      if (total.defined() && is_half(dtype)) total = astype(total, dtype);
      if (node->joint) {
        pass_through_call(*node->joint, std::move(of_results));
      } else if (node->serial <= range_.last_leaf || node->inputs.empty()) {
        reached.emplace(node->serial, std::move(total));
      } else if (!node->rule) {
        std::vector<Tensor>& all = waiting_for(*node->inputs[0].history()).of_results;
        all.resize(std::max(all.size(), node->result_number + 1));
        all[node->result_number] = std::move(total);
      } else {
        for (std::size_t i = 0; i < node->inputs.size(); ++i) {
          AutogradNode* source = node->inputs[i].history();
          if (range_.includes(source)) add({source, node->rule(*node, i, total)});
        }
      }
    }
    return reached;
  }

 private:
  struct Waiting {
    AutogradNode* node = nullptr;
    Tensor total{};
    /// The dtype of the terms. The total is rounded to it once, at the end.
    DType dtype = float32;
    /// For a call with several results.
    std::vector<Tensor> of_results{};
  };

  Waiting& waiting_for(AutogradNode& node) {
    return waiting_.try_emplace(node.serial, Waiting{&node}).first->second;
  }

  void pass_through_call(const tensor::JointRule& rule, std::vector<Tensor> cotangents) {
    std::vector<Contribution> terms = rule.pull_back(range_, std::exchange(cotangents, {}));
    for (Contribution& term : terms) add({term.node, std::exchange(term.cotangent, {})});
    if (!rule.saves_memory()) return;
    std::vector<const Tensor*> totals;
    for (const Contribution& term : terms) {
      const auto found = waiting_.find(term.node->serial);
      if (found != waiting_.end() && tensor::node_of(found->second.total).tracer == 0)
        totals.push_back(&found->second.total);
    }
    eval(totals);
  }

  const tensor::TapeRange& range_;
  const Interceptor& intercept_;
  /// Latest first, so that a node is processed after all its users.
  std::map<std::uint64_t, Waiting, std::greater<>> waiting_;
};

}  // namespace

Tensor accumulated(const Tensor& total, const Tensor& term) {
  if (!total.defined()) return term;
  return astype(total, widened(total.dtype())) + term.to_device(total.device());
}

Cotangents propagate(const tensor::TapeRange& range, std::vector<Contribution> seeds,
                     const Interceptor& intercept) {
  BackwardPass pass(range, intercept);
  for (Contribution& seed : seeds) pass.add(std::exchange(seed, {}));
  return pass.run();
}

}  // namespace frit::autodiff
