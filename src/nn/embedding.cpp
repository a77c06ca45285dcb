#include <limits>

#include "frit/autodiff.hpp"
#include "frit/indexing.hpp"
#include "frit/linalg.hpp"
#include "frit/nn/init.hpp"
#include "frit/nn/layers.hpp"
#include "frit/nn/quantized.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "internal/mutation.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

std::int64_t padding_row(std::string_view op, std::int64_t index, std::int64_t rows) {
  if (index < -rows || index >= rows)
    fail<ValueError>("{}: padding_idx {} is not among the {} rows.", op, index, rows);
  return index < 0 ? index + rows : index;
}

void check_renorm(std::string_view op, const EmbeddingOptions& options) {
  not_negative(op, "max_norm", options.max_norm.value_or(0));
  above_zero(op, "norm_type", options.norm_type);
}

void renormalize(const Parameter& weight, const Tensor& indices, const EmbeddingOptions& options) {
  constexpr double kGuard = 1e-7;  // PyTorch adds this to the norm.
  if (!weight.contents()->is_parameter || weight.quantized() != nullptr)
    fail<TypeError>("embedding: max_norm changes the weight, which must be a Parameter of floats.");
  if (weight.contents()->is_lent || !internal::has_value(indices)) {
    fail<ValueError>(
        "embedding: max_norm changes the weight, which it cannot do under functional_call, grad by "
        "a module, vmap, checkpoint or a loop. Look the rows up outside, or leave max_norm out.");
  }
  const no_grad untracked;
  const Tensor named = flatten(indices);
  const Tensor rows = as_wide_floats("embedding", "the weight", embedding(named, *weight));
  const Tensor norms =
      linalg::vector_norm(rows, {.axis = -1, .keepdims = true, .ord = options.norm_type});
  const Tensor scaled =
      where(norms > *options.max_norm, rows * (*options.max_norm / (norms + kGuard)), rows);
  Tensor table = weight;
  table.at(named) = astype(scaled, table.dtype());
  weight.set(table);
}

/// The rows, each with its gradient divided by how often its index comes.
Tensor with_mean_gradients(const Tensor& rows, const Tensor& indices, std::int64_t count) {
  const Tensor named = flatten(indices);
  const CreationOptions integers{int64, rows.device()};
  const Tensor uses =
      take(index_add(zeros({count}, integers), named, ones(named.shape(), integers)), indices,
           {.axis = 0});
  return custom_vjp(
      [](const Tensor& x) { return x; },
      [uses](const auto& /*inputs*/, const Tensor& /*result*/, const Tensor& cotangent) {
        return cotangent / astype(expand_dims(uses, -1), widened(cotangent.dtype()));
      })(rows);
}

}  // namespace

Tensor embedding(const Tensor& indices, const Tensor& weight,
                 std::optional<std::int64_t> padding_idx) {
  constexpr std::string_view kOp = "embedding";
  check_table_shape(weight.shape());
  const std::int64_t count = weight.shape()[0];
  Tensor rows = internal::rows_at(kOp, weight, indices);
  if (!padding_idx) return rows;
  return where(expand_dims(astype(indices, int64), -1) == padding_row(kOp, *padding_idx, count),
               stop_gradient(rows), rows);
}

Tensor embedding(const Tensor& indices, const Parameter& weight,
                 std::optional<std::int64_t> padding_idx) {
  if (weight.quantized() == nullptr) return embedding(indices, *weight, padding_idx);
  const QuantizedTensor blocks = *weight.quantized();
  if (padding_idx) padding_row("embedding", *padding_idx, blocks.shape()[0]);
  return astype(embedding(indices, blocks), weight->dtype());
}

void Embedding::initialize() {
  const auto [dtype, device] = placement("Embedding", options_);
  check_renorm("Embedding", options_);
  at_least("Embedding", "num_embeddings", num_embeddings_, 0);
  at_least("Embedding", "embedding_dim", embedding_dim_, 0);
  Tensor table = init::normal({num_embeddings_, embedding_dim_}, 0, 1, {dtype, device});
  if (options_.padding_idx)
    table.at(padding_row("Embedding", *options_.padding_idx, num_embeddings_)) = 0;
  weight = Parameter(table);
}

Tensor embedding_with(const Tensor& indices, const Parameter& weight,
                      const EmbeddingOptions& options) {
  check_renorm("embedding", options);
  if (options.max_norm) renormalize(weight, indices, options);
  Tensor rows = embedding(indices, weight, options.padding_idx);
  if (!options.scale_grad_by_freq || !internal::is_tracked(rows)) return rows;
  return with_mean_gradients(rows, indices, weight->shape()[0]);
}

Tensor one_hot(const Tensor& labels, std::int64_t num_classes) {
  constexpr std::string_view kOp = "one_hot";
  if (!is_integer(labels.dtype()))
    fail<TypeError>("one_hot: labels must be integers, not {}. Convert with astype.",
                    labels.dtype());
  if (at_least(kOp, "num_classes", num_classes, -1) == -1) {
    if (labels.size() == 0)
      fail<ValueError>("one_hot: there are no labels to count the classes by. Give num_classes.");
    constexpr std::int64_t kGreatest = std::numeric_limits<std::int64_t>::max() - 1;
    num_classes = clip(max(astype(labels, int64)), 0, kGreatest).item<std::int64_t>() + 1;
  }
  const Tensor checked = internal::checked_labels(kOp, labels, num_classes);
  return astype(expand_dims(checked, -1) == arange(num_classes, {int64, labels.device()}), int64);
}

}  // namespace frit::nn
