// Losses on probabilities.

#include "frit/autodiff.hpp"
#include "frit/functions.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "nn/losses/reducing.hpp"

namespace frit::nn {
namespace {

/// How far outside 0 to 1 rounding may have put a target that was computed, as by mixing two.
constexpr double kTargetSlack = 1.0 / 128;

/// The losses, but NaN where the probabilities are none.
Tensor where_defined(const Tensor& losses, const Tensor& probabilities, double slack = 0) {
  return valid_where(probabilities >= -slack && probabilities <= 1 + slack, losses);
}

constexpr std::string_view kCrossEntropy = "cross_entropy";

/// Logits as the negative logarithms of their probabilities.
struct NegativeLogs {
  NegativeLogs(std::string_view own_op, const Tensor& logits, const Tensor& own_weight)
      : op(own_op), axis(logits.ndim() == 1 ? 0 : 1), weight(own_weight) {
    if (logits.ndim() == 0)
      fail<ValueError>("{}: logits must be (classes) or (batch, classes, ...), not ().", op);
    classes = logits.shape()[axis];
    along_classes = Shape::filled(static_cast<std::size_t>(logits.ndim() - axis), 1);
    along_classes[0] = classes;
    wide = as_wide_floats(op, "logits", logits);
    check_shape_of(op, "weight", weight, {classes});
  }

  Tensor of_all() const { return by_class(-log_softmax(wide, {.axis = axis})); }

  /// Each class's values times its weight.
  Tensor by_class(Tensor values) const {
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

  std::string_view op;
  std::int64_t axis, classes = 0;
  Shape along_classes;
  Tensor weight, wide;
};

void check_labels(std::string_view op, const Tensor& logits, const Tensor& labels,
                  std::int64_t axis) {
  Shape wanted;
  for (std::int64_t each = 0; each < logits.ndim(); ++each) {
    if (each != axis) wanted.push_back(logits.shape()[static_cast<std::size_t>(each)]);
  }
  if (labels.shape() != wanted) {
    fail<ValueError>(
        "{}: logits of shape {} need labels of shape {}, not {}. The classes lie along "
        "axis {}.",
        op, logits.shape(), wanted, labels.shape(), axis);
  }
  if (!is_integer(labels.dtype())) {
    fail<TypeError>("{}: labels must be integers, not {}. Convert them with astype.", op,
                    labels.dtype());
  }
}

/// Checked labels. Picking by comparison lets the gradient be one pass over the logits, with no
/// scatter.
struct Labels {
  Labels(const NegativeLogs& logs, const Tensor& targets, std::int64_t ignored) : op(logs.op) {
    check_labels(op, logs.wide, targets, logs.axis);
    counts = astype(targets, int64) != ignored;
    const Tensor labels = internal::checked_labels(op, targets, logs.classes, ignored);
    const Tensor classes =
        reshape(arange(logs.classes, {int32, logs.wide.device()}), logs.along_classes);
    is_label = classes == expand_dims(astype(labels, int32), logs.axis);
    shares = astype(logs.weight.defined()
                        ? where(counts, internal::rows_at(op, logs.weight, targets, ignored), 0)
                        : counts,
                    logs.wide.dtype());
  }

  Tensor reduce(const Tensor& losses, Reduction reduction, DType dtype) const {
    return reduced(op, where(counts, losses, 0), reduction, dtype, shares);
  }

  std::string_view op;
  /// Whether each is not ignored, whether it names each class, and its weight in a mean.
  Tensor counts, is_label, shares;
};

}  // namespace

Choice choice_of(Reduction* reduction, bool has_batchmean) {
  using enum Reduction;
  Choice choice(reduction,
                {{"mean", kMean}, {"sum", kSum}, {"none", kNone}, {"batchmean", kBatchMean}});
  if (!has_batchmean) choice.names.pop_back();
  return choice;
}

Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options) {
  const double smoothing = fraction(kCrossEntropy, "label_smoothing", options.label_smoothing);
  const NegativeLogs logs(kCrossEntropy, logits, options.weight);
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
    return reduced(kCrossEntropy, smoothed(mix), options.reduction, logits.dtype());
  }
  const Labels labels(logs, targets, options.ignore_index);
  const Tensor& is_label = labels.is_label;
  const bool is_plain = smoothing == 0 && !options.weight.defined() && logs.classes > 0;
  const Tensor losses =
      is_plain ? logs.of_one(is_label)
               : smoothed([&](const Tensor& values) { return where(is_label, values, 0); });
  return labels.reduce(losses, options.reduction, logits.dtype());
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLOptions& options) {
  const NegativeLogs logs("nll_loss", input, options.weight);
  const Labels labels(logs, target, options.ignore_index);
  const Tensor losses =
      sum(where(labels.is_label, logs.by_class(-logs.wide), 0), {.axis = logs.axis});
  return labels.reduce(losses, options.reduction, input.dtype());
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivOptions& options) {
  const Pairs pairs("kl_div", input, target);
  const Tensor shares = options.log_target ? exp(pairs.wanted) : pairs.wanted;
  const Tensor losses =
      weigh((options.log_target ? pairs.wanted : log(shares)) - pairs.predicted, shares);
  if (options.reduction != Reduction::kBatchMean)
    return reduced(pairs.op, losses, options.reduction, pairs.dtype);
  return as_loss(sum(losses) / (input.ndim() > 0 ? input.shape()[0] : 1), pairs.dtype);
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
  return reduced(pairs.op, pairs.weighted(checked, options.weight), options.reduction, pairs.dtype);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LogitLossOptions& options) {
  const Pairs pairs("binary_cross_entropy_with_logits", logits, targets);
  const Tensor &x = pairs.predicted, &t = pairs.wanted;
  const Tensor positive =
      options.pos_weight.defined() ? t * pairs.spread("pos_weight", options.pos_weight) : t;
  const Tensor losses =
      where_defined(weigh(softplus(-x), positive) + weigh(softplus(x), 1 - t), t, kTargetSlack);
  return reduced(pairs.op, pairs.weighted(losses, options.weight), options.reduction, pairs.dtype);
}

}  // namespace frit::nn
