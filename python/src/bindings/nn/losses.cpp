#include "bindings/nn/classes.hpp"
#include "frit/nn/loss_modules.hpp"

namespace frit::python {
namespace {

using nn::Reduction;

/// A reduction by its name.
template <bool kHasBatchMean>
struct ReductionName {
  using Hint =
      std::conditional_t<kHasBatchMean, Hinted<"Literal['mean', 'sum', 'none', 'batchmean']">,
                         Hinted<"Literal['mean', 'sum', 'none']">>;

  [[maybe_unused]] friend Hint hint_of(ReductionName* /*type*/) { return {}; }
  friend void from_python(Call& call, nb::handle given, ReductionName& reduction) {
    assign(call, given, {"reduction", nn::choice_of(&reduction.value, kHasBatchMean)});
  }

  Reduction value;
};
using NamedReduction = ReductionName<false>;

template <decltype(&nn::mse_loss) kLoss>
Tensor plain_loss(const Tensor& x, const Tensor& targets, const Tensor& weight,
                  NamedReduction reduction) {
  return kLoss(x, targets, {reduction.value, weight});
}

/// Its arguments are tensors, with those names.
template <typename Loss, std::same_as<nb::arg>... Names>
void bind_loss(nb::module_& module, const PythonClass& python_class, Names... names) {
  const auto forward = [](const Loaded<Loss>& loss,
                          const std::conditional_t<true, Tensor, Names>&... tensors) {
    return loss->forward(tensors...);
  };
  bind_layer<Loss>(module, python_class, forward, names...);
}

void bind_loss_modules(nb::module_& module) {
  const nb::arg input("input"), target("target");
  bind_loss<nn::L1Loss>(module, {"L1Loss", "`l1_loss` as a module."}, input, target);
  bind_loss<nn::MSELoss>(module, {"MSELoss", "`mse_loss` as a module."}, input, target);
  bind_loss<nn::SmoothL1Loss>(module, {"SmoothL1Loss", "`smooth_l1_loss` as a module."}, input,
                              target);
  bind_loss<nn::HuberLoss>(module, {"HuberLoss", "`huber_loss` as a module."}, input, target);
  bind_loss<nn::CrossEntropyLoss>(module, {"CrossEntropyLoss", "`cross_entropy` as a module."},
                                  input, target);
  bind_loss<nn::NLLLoss>(module, {"NLLLoss", "`nll_loss` as a module."}, input, target);
  bind_loss<nn::BCELoss>(module, {"BCELoss", "`binary_cross_entropy` as a module."}, input, target);
  bind_loss<nn::BCEWithLogitsLoss>(
      module, {"BCEWithLogitsLoss", "`binary_cross_entropy_with_logits` as a module."}, input,
      target);
  bind_loss<nn::KLDivLoss>(module, {"KLDivLoss", "`kl_div` as a module."}, input, target);
  bind_loss<nn::CosineEmbeddingLoss>(
      module, {"CosineEmbeddingLoss", "`cosine_embedding_loss` as a module."}, nb::arg("input1"),
      nb::arg("input2"), target);
  bind_loss<nn::TripletMarginLoss>(module,
                                   {"TripletMarginLoss", "`triplet_margin_loss` as a module."},
                                   nb::arg("anchor"), nb::arg("positive"), nb::arg("negative"));
  bind_loss<nn::CTCLoss>(module, {"CTCLoss", "`ctc_loss` as a module."}, nb::arg("log_probs"),
                         nb::arg("targets"), nb::arg("input_lengths"), nb::arg("target_lengths"));
}

void bind_distance_losses(nb::module_& module) {
  const auto weight = "weight"_a = nb::none();
  const auto reduction = "reduction"_a = "mean";
  const nn::TripletMarginOptions triplet;
  bind_function(module, "mse_loss", plain_loss<nn::mse_loss>, "predictions"_a, "targets"_a, weight,
                nb::kw_only(), reduction,
                "The squared error. Both have one shape: nothing is broadcast by mistake.");
  bind_function(module, "l1_loss", plain_loss<nn::l1_loss>, "input"_a, "target"_a, nb::kw_only(),
                weight, reduction, "The absolute error. Both have one shape.");
  bind_function(
      module, "huber_loss",
      [](const Tensor& x, const Tensor& target, NamedReduction how, double delta,
         const Tensor& weights) { return nn::huber_loss(x, target, {how.value, delta, weights}); },
      "input"_a, "target"_a, reduction, "delta"_a = 1.0, weight,
      "Half the squared error up to `delta`, and from there on a straight line.");
  bind_function(
      module, "smooth_l1_loss",
      [](const Tensor& x, const Tensor& target, NamedReduction how, double beta) {
        return nn::smooth_l1_loss(x, target, {how.value, beta});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, "beta"_a = 1.0,
      "`huber_loss` with `beta` as its delta, divided by that.");
  bind_function(
      module, "cosine_similarity", nn::cosine_similarity, "x1"_a, "x2"_a, "dim"_a = 1,
      "eps"_a = 1e-8,
      "The cosine of the angle between vectors along `dim`. A length counts as at least `eps`.");
  bind_function(module, "pairwise_distance", nn::pairwise_distance, "x1"_a, "x2"_a,
                "p"_a = triplet.p, "eps"_a = triplet.eps, "keepdim"_a = false,
                "The `p`-norm of `x1 - x2 + eps` along the last axis.");
  bind_function(
      module, "cosine_embedding_loss",
      [](const Tensor& a, const Tensor& b, const Tensor& target, double margin,
         NamedReduction how) {
        return nn::cosine_embedding_loss(a, b, target, {margin, how.value});
      },
      "input1"_a, "input2"_a, "target"_a, "margin"_a = 0.0, nb::kw_only(), reduction,
      "For pairs of rows: 1 less their cosine where the target is 1, and the cosine's excess over "
      "the\n"
      "margin where it is -1. Any other target gives NaN.");
  bind_function(
      module, "triplet_margin_loss",
      [](const Tensor& anchor, const Tensor& near, const Tensor& far, double margin, double p,
         double eps, bool swap, NamedReduction how) {
        return nn::triplet_margin_loss(anchor, near, far, {margin, p, eps, swap, how.value});
      },
      "anchor"_a, "positive"_a, "negative"_a, "margin"_a = triplet.margin, "p"_a = triplet.p,
      "eps"_a = triplet.eps, "swap"_a = triplet.swap, nb::kw_only(), reduction,
      "By how much the negative is not a margin further from the anchor than the positive is.");
}

void bind_probability_losses(nb::module_& module) {
  const nn::CrossEntropyOptions defaults;
  const auto weight = "weight"_a = nb::none();
  const auto reduction = "reduction"_a = "mean";
  bind_function(
      module, "cross_entropy",
      [](const Tensor& logits, const Tensor& targets, const Tensor& weights, std::int64_t ignored,
         NamedReduction how, double smoothing) {
        return nn::cross_entropy(logits, targets, {weights, ignored, how.value, smoothing});
      },
      "logits"_a, "targets"_a, weight, nb::kw_only(), "ignore_index"_a = defaults.ignore_index,
      reduction, "label_smoothing"_a = defaults.label_smoothing,
      "For logits of shape (classes,) or (batch, classes, ...). The targets are labels, in that\n"
      "shape without the classes, or probabilities in the logits' shape. A label that names no\n"
      "class is an `IndexError`, at the latest when the loss or a step on it is evaluated.");
  bind_function(module, "binary_cross_entropy", plain_loss<nn::binary_cross_entropy>,
                "probabilities"_a, "targets"_a, weight, nb::kw_only(), reduction,
                "For probabilities and targets of one shape. Logarithms are cut off at -100, and\n"
                "a probability or a target outside 0 to 1 gives NaN.");
  bind_function(
      module, "binary_cross_entropy_with_logits",
      [](const Tensor& logits, const Tensor& targets, const Tensor& weights, NamedReduction how,
         const Tensor& positive) {
        return nn::binary_cross_entropy_with_logits(logits, targets,
                                                    {how.value, weights, positive});
      },
      "logits"_a, "targets"_a, weight, nb::kw_only(), reduction, "pos_weight"_a = nb::none(),
      "`binary_cross_entropy` of sigmoid(logits), accurate for logits of any size.");
  bind_function(
      module, "nll_loss",
      [](const Tensor& x, const Indices& target, const Tensor& weights, std::int64_t ignored,
         NamedReduction how) { return nn::nll_loss(x, target, {weights, ignored, how.value}); },
      "input"_a, "target"_a, weight, nb::kw_only(), "ignore_index"_a = defaults.ignore_index,
      reduction,
      "`cross_entropy` with labels, for the result of `log_softmax` in place of logits.");
  bind_function(
      module, "kl_div",
      [](const Tensor& x, const Tensor& target, ReductionName<true> how, bool log_target) {
        return nn::kl_div(x, target, {how.value, log_target});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, "log_target"_a = false,
      "`target * (log(target) - input)`, for an input of log-probabilities. The divergence itself "
      "is\n"
      "the reduction 'batchmean'.");
  bind_function(
      module, "ctc_loss",
      [](const Tensor& x, const Tensor& targets, const Tensor& frames, const Tensor& lengths,
         std::int64_t blank, NamedReduction how, bool zero_infinity) {
        return nn::ctc_loss(x, targets, frames, lengths, {blank, how.value, zero_infinity});
      },
      "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a, "blank"_a = 0, reduction,
      "zero_infinity"_a = false,
      "Connectionist temporal classification, for `log_probs` of shape (length, batch, classes). "
      "The\n"
      "targets have a padded row for each sequence, or lie one after another. A blank among them\n"
      "gives NaN.");
}

}  // namespace

void bind_losses(nb::module_& module) {
  bind_probability_losses(module);
  bind_distance_losses(module);
  bind_loss_modules(module);
}

}  // namespace frit::python
