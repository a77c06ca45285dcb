#pragma once

// A loop's results share one joint autograd node, which keeps the step and the loop's inputs.

#include <cstddef>
#include <vector>

#include "loops/flow.hpp"
#include "loops/traced_loop.hpp"
#include "tensor/tape.hpp"

namespace frit::loops {

struct LoopResults {
  ops::Tensors carries, stacks;
};

/// The loop's results, pending and with history.
LoopResults results_of(const TracedLoop& loop);

/// The sum of a cotangent's terms, with the type of `like`.
Tensor total_of(const ops::Tensors& terms, const Tensor& like);

class LoopRule final : public tensor::JointRule {
 public:
  /// The results are the carries and then the stacks.
  LoopRule(const TracedLoop& loop, Flow flow, const ops::Tensors& results);

  std::vector<tensor::Contribution> pull_back(const tensor::TapeRange& range,
                                              const ops::Tensors& given) const override;

  /// The results' tangents, from those given for the inlets. An undefined one is zeros. It gives
  /// only those that are `wanted`.
  ops::Tensors push_forward(const tensor::TapeRange& range, const ops::Tensors& given,
                            const std::vector<bool>& wanted) const;

 private:
  /// For each place of the flow, whether it lies between a marked inlet and a marked result.
  using Active = std::vector<bool>;
  /// For each inlet, the terms of its cotangent.
  using Terms = std::vector<ops::Tensors>;

  Active between(const std::vector<bool>& inlets, const std::vector<bool>& results) const;
  bool is_active_result(const Active& active, std::size_t number) const;
  const Tensor& step_result(std::size_t number) const;
  /// The backward pass of one step, from a cotangent for each of its results.
  Terms pull_back_step(tensor::TapeRange range, const Active& active,
                       const ops::Tensors& cotangents) const;
  /// This loop without its stacks, as the start of one that also takes these changes. That one is
  /// recorded only if something may differentiate it in turn.
  TracedLoop derived(const ops::Tensors& changes) const;
  /// The results of this loop with further carries and outputs. It gives only those.
  LoopResults run_extended(TracedLoop extended) const;

  // reverse_loop.cpp
  std::vector<tensor::Contribution> run_backward(const tensor::TapeRange& range,
                                                 const Active& active,
                                                 const ops::Tensors& cotangents) const;
  void add_forward_values(TracedLoop& backward) const;

  // tangent_loop.cpp
  std::vector<tensor::Contribution> defer_to_second_pass(const tensor::TapeRange& range,
                                                         const Active& active,
                                                         const ops::Tensors& cotangents) const;
  ops::Tensors push_forward_step(const tensor::TapeRange& range, const Active& active,
                                 const ops::Tensors& tangents) const;

  TracedLoop loop_;
  Flow flow_;
  std::vector<Ref<graph::Node>> results_;
  /// The nodes inside live exactly as long as the loop's own.
  tensor::Pins pins_;
};

}  // namespace frit::loops
