// Losses by how far one tensor is from another.

#include <cmath>

#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "nn/losses/reducing.hpp"

namespace frit::nn {
namespace {

/// A mean is weighted too.
Tensor weighted_loss(const Pairs& pairs, const Tensor& losses, const LossOptions& options) {
  return reduced(pairs.op, pairs.weighted(losses, options.weight), options.reduction, pairs.dtype,
                 options.weight.defined() ? pairs.spread("weight", options.weight) : Tensor());
}

/// Half the square within `limit` of zero, and from there on straight lines.
Tensor huber(const Pairs& pairs, double limit) {
  const Tensor error = pairs.predicted - pairs.wanted;
  return where(abs(error) < limit, square(error) / 2, limit * (abs(error) - limit / 2));
}

/// Tensors of one rank whose shapes broadcast, in the dtype to compute in.
std::vector<Tensor> as_vectors(std::string_view op, std::vector<Tensor> all, bool has_one_rank) {
  DType dtype = float32;
  std::vector<Shape> shapes;
  std::string listed;
  bool fits = true;
  for (const Tensor& each : all) {
    dtype = result_type(dtype, as_wide_floats(op, "the inputs", each).dtype());
    listed += fmt::format("{}{}", shapes.empty() ? "" : " and ", each.shape());
    shapes.push_back(each.shape());
    fits = fits && (!has_one_rank || each.ndim() == all[0].ndim());
  }
  try {
    broadcast_shapes(shapes);
  } catch (const ValueError&) {
    fits = false;
  }
  if (!fits) fail<ValueError>("{}: inputs of shapes {} do not fit each other.", op, listed);
  for (Tensor& each : all) each = astype(each, dtype);
  return broadcast_arrays(all);
}

Tensor distance_between(std::string_view op, const Tensor& a, const Tensor& b, double p, double eps,
                        bool keepdim = false) {
  if (std::isnan(p)) fail<ValueError>("{}: p must be a number, not {}.", op, p);
  return linalg::vector_norm(a - b + eps, {.axis = -1, .keepdims = keepdim, .ord = p});
}

}  // namespace

Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  const Pairs pairs("mse_loss", predictions, targets);
  return weighted_loss(pairs, square(pairs.predicted - pairs.wanted), options);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Pairs pairs("l1_loss", input, target);
  return weighted_loss(pairs, abs(pairs.predicted - pairs.wanted), options);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1Options& options) {
  const Pairs pairs("smooth_l1_loss", input, target);
  const double beta = not_negative(pairs.op, "beta", options.beta);
  const Tensor losses = beta == 0 ? abs(pairs.predicted - pairs.wanted) : huber(pairs, beta) / beta;
  return reduced(pairs.op, losses, options.reduction, pairs.dtype);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberOptions& options) {
  const Pairs pairs("huber_loss", input, target);
  const Tensor losses = huber(pairs, above_zero(pairs.op, "delta", options.delta));
  return reduced(pairs.op, pairs.weighted(losses, options.weight), options.reduction, pairs.dtype);
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, std::int64_t dim, double eps) {
  constexpr std::string_view kOp = "cosine_similarity";
  const std::vector<Tensor> both = as_vectors(kOp, {x1, x2}, false);
  const auto unit = [&](const Tensor& x) {
    return x /
           maximum(magnitude(x, {.axis = dim, .keepdims = true}), not_negative(kOp, "eps", eps));
  };
  return astype(sum(unit(both[0]) * unit(both[1]), {.axis = dim}),
                result_type(x1.dtype(), x2.dtype()));
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  constexpr std::string_view kOp = "pairwise_distance";
  const std::vector<Tensor> both = as_vectors(kOp, {x1, x2}, false);
  return astype(distance_between(kOp, both[0], both[1], p, eps, keepdim),
                result_type(x1.dtype(), x2.dtype()));
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const CosineEmbeddingOptions& options) {
  constexpr std::string_view kOp = "cosine_embedding_loss";
  // PyTorch adds its square to that of each length.
  constexpr double kLeastLength = 1e-6;
  const std::vector<Tensor> both = as_vectors(kOp, {input1, input2}, true);
  const Shape& shape = both[0].shape();
  if (shape.empty() || shape.size() > 2)
    fail<ValueError>("{}: the inputs must be (batch, width) or (width), not {}.", kOp, shape);
  if (target.shape() != Shape{1} || shape.size() == 1)
    check_shape_of(kOp, "the target", target, {shape.begin(), shape.end() - 1});
  const auto unit = [](const Tensor& x) {
    return x / hypot(magnitude(x, {.keepdims = true}), kLeastLength);
  };
  const Tensor cosine = sum(unit(both[0]) * unit(both[1]), {.axis = -1});
  const Tensor losses = where(target == 1, 1 - cosine, relu(cosine - options.margin));
  return reduced(kOp, valid_where(abs(astype(target, float32)) == 1, losses), options.reduction,
                 result_type(input1.dtype(), input2.dtype()));
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options) {
  constexpr std::string_view kOp = "triplet_margin_loss";
  const std::vector<Tensor> all = as_vectors(kOp, {anchor, positive, negative}, true);
  const auto distance = [&](std::size_t a, std::size_t b) {
    return distance_between(kOp, all[a], all[b], options.p, options.eps);
  };
  const Tensor far = options.swap ? minimum(distance(0, 2), distance(1, 2)) : distance(0, 2);
  return reduced(kOp, relu(above_zero(kOp, "margin", options.margin) + distance(0, 1) - far),
                 options.reduction,
                 result_type(anchor.dtype(), result_type(positive.dtype(), negative.dtype())));
}

}  // namespace frit::nn
