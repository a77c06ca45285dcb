#pragma once

// What the losses share.

#include <limits>

#include "frit/autocast.hpp"
#include "frit/nn/losses.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

/// Under autocast a loss stays `float32`: in a half type its sum, or its gradient's scale,
/// overflows.
inline Tensor as_loss(const Tensor& x, DType dtype) {
  return astype(x, detail::autocast_dtype(dtype, x.device()) ? float32 : dtype);
}

/// A mean divides by the sum of `shares`, if there are any.
inline Tensor reduced(std::string_view op, const Tensor& losses, Reduction reduction, DType dtype,
                      const Tensor& shares = {}) {
  if (reduction == Reduction::kBatchMean) fail<ValueError>("{}: only kl_div has 'batchmean'.", op);
  if (reduction == Reduction::kNone) return as_loss(losses, dtype);
  if (reduction == Reduction::kSum) return as_loss(sum(losses), dtype);
  return as_loss(shares.defined() ? sum(losses) / sum(shares) : mean(losses), dtype);
}

/// `losses * weights`, in which what has no weight adds nothing, be it infinite or NaN.
inline Tensor weigh(const Tensor& losses, const Tensor& weights) {
  return where(weights == 0 && !isfinite(losses), 0, losses) * weights;
}

/// The losses, but NaN where they are not valid. As it is a factor, so are the gradients.
inline Tensor valid_where(const Tensor& is_valid, const Tensor& losses) {
  const Tensor one = ones({}, {float32, losses.device()});
  return losses * where(is_valid, one, std::numeric_limits<double>::quiet_NaN());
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

}  // namespace frit::nn
