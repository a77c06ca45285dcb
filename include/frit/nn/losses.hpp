#pragma once

// Losses. The half types are widened once and rounded once. A term whose weight or target is 0 adds
// nothing, even if it is infinite. A probability outside 0 to 1 makes the loss and its gradient
// NaN.

#include <cstdint>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// What becomes of the examples' losses.
enum class Reduction : std::uint8_t { kMean, kSum, kNone };

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  /// One for each class. A mean over labels is then weighted too.
  Tensor weight{};
  /// A label that adds nothing, and does not count in a mean.
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};

/// For logits of shape (classes) or (batch, classes, ...). The targets are labels, in that shape
/// without the classes, or else probabilities in the logits' shape. A label that names no class is
/// an `IndexError`, at the latest when the loss or a step that depends on it is evaluated.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options = {});

/// The options of `binary_cross_entropy` and `mse_loss`.
struct LossOptions {
  Reduction reduction = Reduction::kMean;
  /// A factor on each element's loss. For `mse_loss`, a mean is weighted too.
  Tensor weight{};
};

// The two arguments of the losses below have one shape: nothing is broadcast by mistake.

/// For probabilities. Logarithms are cut off at -100.
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& targets,
                            const LossOptions& options = {});

/// The options of `binary_cross_entropy_with_logits`.
struct LogitLossOptions {
  Reduction reduction = Reduction::kMean;
  Tensor weight{};
  /// A factor on the loss of the positive targets.
  Tensor pos_weight{};
};

/// `binary_cross_entropy` of `sigmoid(logits)`, accurate for logits of any size.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LogitLossOptions& options = {});

/// The squared error.
Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

}  // namespace frit::nn
#pragma GCC visibility pop
