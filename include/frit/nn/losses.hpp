#pragma once

// Losses. The half types are widened once and rounded once. A term whose weight or target is 0 adds
// nothing, even if it is infinite. A probability outside 0 to 1 makes the loss and its gradient
// NaN.

#include <cstdint>

#include "frit/nn/definition.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// What becomes of the examples' losses.
enum class Reduction : std::uint8_t {
  kMean,
  kSum,
  kNone,
  kBatchMean,  ///< Only for `kl_div`: the sum, over the size of the batch.
};

/// Points to one, with PyTorch's names.
Choice choice_of(Reduction* reduction, bool has_batchmean = false);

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

/// The options of `nll_loss`, which are as for `cross_entropy`.
struct NLLOptions {
  Tensor weight{};
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
};

/// `cross_entropy` with labels, for the result of `log_softmax` in place of logits.
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLOptions& options = {});

/// The options of `ctc_loss`.
struct CTCOptions {
  std::int64_t blank = 0;
  /// For a mean, each loss is first divided by the length of its target.
  Reduction reduction = Reduction::kMean;
  /// Whether a target that no alignment gives has the loss 0 and no gradient.
  bool zero_infinity = false;
};

/// Connectionist temporal classification, for `log_probs` of shape (length, batch, classes). The
/// targets have a padded row for each sequence, or lie one after another. A blank among them gives
/// NaN. The lengths are read at the call.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options = {});

/// The options of `binary_cross_entropy`, `mse_loss` and `l1_loss`.
struct LossOptions {
  Reduction reduction = Reduction::kMean;
  /// A factor on each element's loss. For the last two, a mean is weighted too.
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

/// The absolute error.
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

/// The options of `huber_loss`.
struct HuberOptions {
  Reduction reduction = Reduction::kMean;
  double delta = 1;
  /// A factor on each element's loss.
  Tensor weight{};
};

/// Half the squared error up to `delta`, and from there on a straight line.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberOptions& options = {});

/// The options of `smooth_l1_loss`.
struct SmoothL1Options {
  Reduction reduction = Reduction::kMean;
  double beta = 1;
};

/// `huber_loss` with `beta` as its delta, divided by that.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1Options& options = {});

/// The options of `kl_div`.
struct KLDivOptions {
  /// The divergence itself is `kBatchMean`.
  Reduction reduction = Reduction::kMean;
  /// Whether the target is logarithms too.
  bool log_target = false;
};

/// `target * (log(target) - input)`, for an input of log-probabilities.
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivOptions& options = {});

// The tensors of the functions below broadcast.

/// The cosine of the angle between vectors along `dim`. A length counts as at least `eps`.
Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, std::int64_t dim = 1,
                         double eps = 1e-8);

/// The `p`-norm of `x1 - x2 + eps` along the last axis.
Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p = 2, double eps = 1e-6,
                         bool keepdim = false);

/// The options of `cosine_embedding_loss`.
struct CosineEmbeddingOptions {
  double margin = 0;
  Reduction reduction = Reduction::kMean;
};

/// For pairs of rows: 1 less their cosine where the target is 1, and the cosine's excess over the
/// margin where it is -1. Any other target gives NaN.
Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const CosineEmbeddingOptions& options = {});

/// The options of `triplet_margin_loss`.
struct TripletMarginOptions {
  double margin = 1;
  /// Those of `pairwise_distance`.
  double p = 2, eps = 1e-6;
  /// Whether the negative's distance from the positive counts, where that is the lesser.
  bool swap = false;
  Reduction reduction = Reduction::kMean;
};

/// By how much the negative is not a margin further from the anchor than the positive is.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options = {});

}  // namespace frit::nn
#pragma GCC visibility pop
