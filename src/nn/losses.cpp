#include "frit/nn/losses.hpp"

#include <limits>

#include "frit/autodiff.hpp"
#include "frit/functions.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

/// A mean divides by the sum of `shares`, if there are any.
Tensor reduced(const Tensor& losses, Reduction reduction, DType dtype, const Tensor& shares = {}) {
  if (reduction == Reduction::kNone) return astype(losses, dtype);
  if (reduction == Reduction::kSum) return astype(sum(losses), dtype);
  return astype(shares.defined() ? sum(losses) / sum(shares) : mean(losses), dtype);
}

/// `losses * weights`, in which what has no weight adds nothing, be it infinite or NaN.
Tensor weigh(const Tensor& losses, const Tensor& weights) {
  return where(weights == 0 && !isfinite(losses), 0, losses) * weights;
}

/// How far outside 0 to 1 rounding may have put a target that was computed, as by mixing two.
constexpr double kTargetSlack = 1.0 / 128;

/// The losses, but NaN where the probabilities are none. As it is a factor, so are the gradients.
Tensor where_defined(const Tensor& losses, const Tensor& probabilities, double slack = 0) {
  const Tensor one = ones({}, {float32, losses.device()});
  return losses * where(probabilities >= -slack && probabilities <= 1 + slack, one,
                        std::numeric_limits<double>::quiet_NaN());
}

/// Predictions and targets, element by element, in the dtype to compute in.
struct Pairs {
  Pairs(std::string_view own_op, const Tensor& predictions, const Tensor& targets)
      : op(own_op), dtype(result_type(predictions.dtype(), targets.dtype())) {
    if (targets.shape() != predictions.shape()) {
      fail<ValueError>(
          "{}: predictions of shape {} and targets of shape {} differ. Reshape or broadcast one of "
          "them.",
          op, predictions.shape(), targets.shape());
    }
    predicted = astype(as_wide_floats(op, "predictions", predictions), widened(dtype));
    wanted = astype(targets, widened(dtype));
  }

  /// A factor for each element.
  Tensor spread(std::string_view what, const Tensor& factors) const {
    try {
      return broadcast_to(astype(factors, predicted.dtype()), predicted.shape());
    } catch (const ValueError&) {
      fail<ValueError>("{}: {} of shape {} does not broadcast to {}.", op, what, factors.shape(),
                       predicted.shape());
    }
  }

  Tensor weighted(const Tensor& losses, const Tensor& weight) const {
    return weight.defined() ? weigh(losses, spread("weight", weight)) : losses;
  }

  std::string_view op;
  DType dtype;
  Tensor predicted, wanted;
};

constexpr std::string_view kCrossEntropy = "cross_entropy";

/// Logits as the negative logarithms of their probabilities.
struct NegativeLogs {
  NegativeLogs(const Tensor& logits, const Tensor& own_weight)
      : axis(logits.ndim() == 1 ? 0 : 1), weight(own_weight) {
    if (logits.ndim() == 0)
      fail<ValueError>("cross_entropy: logits must be (classes) or (batch, classes, ...), not ().");
    classes = logits.shape()[axis];
    along_classes = Shape::filled(static_cast<std::size_t>(logits.ndim() - axis), 1);
    along_classes[0] = classes;
    wide = as_wide_floats(kCrossEntropy, "logits", logits);
    check_shape_of(kCrossEntropy, "weight", weight, {classes});
  }

  Tensor of_all() const {
    Tensor values = -log_softmax(wide, {.axis = axis});
    if (!weight.defined()) return values;
    return weigh(values, reshape(astype(weight, values.dtype()), along_classes));
  }

  /// The unweighted value of one class in each row. Picking its logit needs no pass of its own,
  /// unlike picking among all values, and nor does the gradient.
  Tensor of_one(const Tensor& is_label) const {
    const Tensor shifted = wide - max(stop_gradient(wide), {.axis = axis, .keepdims = true});
    return log(sum(exp(shifted), {.axis = axis})) -
           sum(where(is_label, shifted, 0), {.axis = axis});
  }

  std::int64_t axis, classes = 0;
  Shape along_classes;
  Tensor weight, wide;
};

void check_labels(const Tensor& logits, const Tensor& labels, std::int64_t axis) {
  Shape wanted;
  for (std::int64_t each = 0; each < logits.ndim(); ++each) {
    if (each != axis) wanted.push_back(logits.shape()[static_cast<std::size_t>(each)]);
  }
  if (labels.shape() != wanted) {
    fail<ValueError>(
        "cross_entropy: logits of shape {} need labels of shape {}, not {}. The classes lie along "
        "axis {}.",
        logits.shape(), wanted, labels.shape(), axis);
  }
  if (!is_integer(labels.dtype())) {
    fail<TypeError>("cross_entropy: labels must be integers, not {}. Convert them with astype.",
                    labels.dtype());
  }
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options) {
  const double smoothing = fraction(kCrossEntropy, "label_smoothing", options.label_smoothing);
  const NegativeLogs logs(logits, options.weight);
  const std::int64_t axis = logs.axis;
  const auto smoothed = [&](const auto& pick) {
    const Tensor values = logs.of_all();
    Tensor losses = sum(pick(values), {.axis = axis});
    if (smoothing == 0) return losses;
    const Tensor even = mean(values, {.axis = axis});
    return (1 - smoothing) * (smoothing == 1 ? where(isinf(losses), 0, losses) : losses) +
           smoothing * even;
  };
  if (is_floating(targets.dtype()) && targets.shape() == logits.shape()) {
    if (options.ignore_index >= 0) {
      fail<ValueError>(
          "cross_entropy: ignore_index is for labels, but the targets are probabilities. Give "
          "class {} the weight 0.",
          options.ignore_index);
    }
    const auto mix = [&](const Tensor& values) {
      return where_defined(weigh(values, targets), targets, kTargetSlack);
    };
    return reduced(smoothed(mix), options.reduction, logits.dtype());
  }
  check_labels(logits, targets, axis);
  const Tensor counts = astype(targets, int64) != options.ignore_index;
  const Tensor labels =
      internal::checked_labels(kCrossEntropy, targets, logs.classes, options.ignore_index);
  // Picking by comparison lets the gradient be one pass over the logits, with no scatter.
  const Tensor classes =
      reshape(arange(logs.classes, {int32, logits.device()}), logs.along_classes);
  const Tensor is_label = classes == expand_dims(astype(labels, int32), axis);
  const Tensor shares =
      options.weight.defined()
          ? where(counts,
                  internal::rows_at(kCrossEntropy, options.weight, targets, options.ignore_index),
                  0)
          : counts;
  const bool is_plain = smoothing == 0 && !options.weight.defined() && logs.classes > 0;
  const Tensor losses =
      is_plain ? logs.of_one(is_label)
               : smoothed([&](const Tensor& values) { return where(is_label, values, 0); });
  return reduced(where(counts, losses, 0), options.reduction, logits.dtype(),
                 astype(shares, logs.wide.dtype()));
}

Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& targets,
                            const LossOptions& options) {
  constexpr double kLeastLogarithm = -100, kLeastDivisor = 1e-12;
  const Pairs pairs("binary_cross_entropy", probabilities, targets);
  const auto log_of_yes = [=](const Tensor& p) { return maximum(log(p), kLeastLogarithm); };
  const auto log_of_no = [=](const Tensor& p) { return maximum(log1p(-p), kLeastLogarithm); };
  // The formula's own derivative would overflow near 0, and be zero where a logarithm is cut off.
  const Tensor losses = custom_vjp(
      [=](const Tensor& p, const Tensor& t) { return (t - 1) * log_of_no(p) - t * log_of_yes(p); },
      [=](const std::vector<Tensor>& inputs, const Tensor& /*result*/, const Tensor& cotangent) {
        const Tensor &p = inputs[0], &t = inputs[1];
        return std::vector{cotangent * (p - t) / maximum(p * (1 - p), kLeastDivisor),
                           cotangent * (log_of_no(p) - log_of_yes(p))};
      })(pairs.predicted, pairs.wanted);
  const Tensor checked = where_defined(where_defined(losses, pairs.predicted), pairs.wanted);
  return reduced(pairs.weighted(checked, options.weight), options.reduction, pairs.dtype);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LogitLossOptions& options) {
  const Pairs pairs("binary_cross_entropy_with_logits", logits, targets);
  const Tensor &x = pairs.predicted, &t = pairs.wanted;
  const Tensor positive =
      options.pos_weight.defined() ? t * pairs.spread("pos_weight", options.pos_weight) : t;
  const Tensor losses =
      where_defined(weigh(softplus(-x), positive) + weigh(softplus(x), 1 - t), t, kTargetSlack);
  return reduced(pairs.weighted(losses, options.weight), options.reduction, pairs.dtype);
}

Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  const Pairs pairs("mse_loss", predictions, targets);
  return reduced(pairs.weighted(square(pairs.predicted - pairs.wanted), options.weight),
                 options.reduction, pairs.dtype,
                 options.weight.defined() ? pairs.spread("weight", options.weight) : Tensor());
}

}  // namespace frit::nn
