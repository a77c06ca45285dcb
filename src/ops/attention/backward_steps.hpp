#pragma once

// Attention's backward pass in ordinary operations, and the reverse of that.

#include <array>

#include "ops/attention/scores.hpp"

namespace frit::ops {

/// All of its tensors have heads before positions, and float32 in place of a half type.
class BackwardSteps {
 public:
  /// `means` may be undefined, and is then computed from the weights.
  BackwardSteps(const internal::AttentionInputs& inputs, const Weighing& weighing,
                const Tensor& by_result, const Tensor& means = {});

  /// Those of the queries, the keys and the values.
  std::array<Tensor, 3> gradients() const;
  /// That of a float mask, before it is summed to the mask's shape.
  const Tensor& by_scores() const { return by_scores_; }

  /// For cotangents of the three gradients, those of all that they were computed from.
  struct Reversed {
    Tensor query, key, value, by_result, scores;
  };
  Reversed reverse(const std::array<Tensor, 3>& given) const;

 private:
  Tensor over_queries(const Tensor& a, const Tensor& b) const;
  Tensor weighted_mean(const Tensor& x) const;

  Weighing weighing_;
  Tensor query_, key_, value_, by_result_;
  /// The weights are those before dropout.
  Tensor weights_, by_weights_, means_, by_scores_;
};

}  // namespace frit::ops
