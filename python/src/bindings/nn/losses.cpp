#include "frit/nn/losses.hpp"

#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;
using nn::Reduction;
using ReductionName = Hinted<"Literal['mean', 'sum', 'none']">;

Reduction to_reduction(std::string_view op, ReductionName name) {
  return choose<Reduction>(
      op, "reduction", name,
      {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}});
}

auto cross_entropy(TensorLike logits, TensorLike targets, TensorLike weight, Integer ignore_index,
                   ReductionName reduction, RealNumber label_smoothing) {
  constexpr std::string_view kOp = "cross_entropy";
  const TensorsAmong all(kOp, {logits, targets, weight});
  return wrap(nn::cross_entropy(all.required(logits), all.required(targets),
                                {all.optional(weight), to_integer(kOp, ignore_index),
                                 to_reduction(kOp, reduction), to_double(kOp, label_smoothing)}));
}

auto with_logits(TensorLike logits, TensorLike targets, TensorLike weight, ReductionName reduction,
                 TensorLike pos_weight) {
  constexpr std::string_view kOp = "binary_cross_entropy_with_logits";
  const TensorsAmong all(kOp, {logits, targets, weight, pos_weight});
  return wrap(nn::binary_cross_entropy_with_logits(
      all.required(logits), all.required(targets),
      {to_reduction(kOp, reduction), all.optional(weight), all.optional(pos_weight)}));
}

void bind_plain_loss(nb::module_& module, const char* op, decltype(&nn::mse_loss) loss,
                     const char* first, const char* summary) {
  module.def(
      op,
      [op, loss](TensorLike x, TensorLike targets, TensorLike weight, ReductionName reduction) {
        const TensorsAmong all(op, {x, targets, weight});
        return wrap(loss(all.required(x), all.required(targets),
                         {to_reduction(op, reduction), all.optional(weight)}));
      },
      nb::arg(first), "targets"_a, "weight"_a = nb::none(), nb::kw_only(), "reduction"_a = "mean",
      summary);
}

}  // namespace

void bind_losses(nb::module_& module) {
  module.def(
      "cross_entropy", cross_entropy, "logits"_a, "targets"_a, "weight"_a = nb::none(),
      nb::kw_only(), "ignore_index"_a = -100, "reduction"_a = "mean", "label_smoothing"_a = 0.0,
      "For logits of shape (classes,) or (batch, classes, ...). The targets are labels, in that\n"
      "shape without the classes, or probabilities in the logits' shape. A label that names no\n"
      "class is an `IndexError`, at the latest when the loss or a step on it is evaluated.");
  bind_plain_loss(
      module, "binary_cross_entropy", nn::binary_cross_entropy, "probabilities",
      "For probabilities and targets of one shape. Logarithms are cut off at -100, and\n"
      "a probability or a target outside 0 to 1 gives NaN.");
  module.def("binary_cross_entropy_with_logits", with_logits, "logits"_a, "targets"_a,
             "weight"_a = nb::none(), nb::kw_only(), "reduction"_a = "mean",
             "pos_weight"_a = nb::none(),
             "`binary_cross_entropy` of sigmoid(logits), accurate for logits of any size.");
  bind_plain_loss(module, "mse_loss", nn::mse_loss, "predictions",
                  "The squared error. Both have one shape: nothing is broadcast by mistake.");
}

}  // namespace frit::python
