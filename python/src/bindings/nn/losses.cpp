#include "frit/nn/losses.hpp"

#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using nn::Reduction;

/// A reduction by its name.
struct NamedReduction {
  [[maybe_unused]] friend Hinted<"Literal['mean', 'sum', 'none']"> hint_of(
      NamedReduction* /*type*/) {
    return {};
  }
  friend void from_python(Call& call, nb::handle given, NamedReduction& reduction) {
    reduction.value = choose<Reduction>(
        call.op, "reduction", given,
        {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}});
  }

  Reduction value;
};

template <decltype(&nn::mse_loss) kLoss>
Tensor plain_loss(const Tensor& x, const Tensor& targets, const Tensor& weight,
                  NamedReduction reduction) {
  return kLoss(x, targets, {reduction.value, weight});
}

}  // namespace

void bind_losses(nb::module_& module) {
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
  bind_function(module, "mse_loss", plain_loss<nn::mse_loss>, "predictions"_a, "targets"_a, weight,
                nb::kw_only(), reduction,
                "The squared error. Both have one shape: nothing is broadcast by mistake.");
}

}  // namespace frit::python
