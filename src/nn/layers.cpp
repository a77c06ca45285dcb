#include "frit/nn/layers.hpp"

#include <cmath>
#include <limits>

#include "frit/autodiff.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "frit/nn/init.hpp"
#include "frit/nn/quantized.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "internal/mutation.hpp"
#include "internal/seeds.hpp"
#include "nn/shared.hpp"
#include "platform/process.hpp"

namespace frit::nn {
namespace {

std::int64_t padding_row(std::string_view op, std::int64_t index, std::int64_t rows) {
  if (index < -rows || index >= rows)
    fail<ValueError>("{}: padding_idx {} is not among the {} rows.", op, index, rows);
  return index < 0 ? index + rows : index;
}

/// This process's rank, if mpirun started several. Asking `distributed` would join them.
std::optional<std::uint64_t> rank_among_several() {
  if (platform::environment_number("OMPI_COMM_WORLD_SIZE") < 2) return std::nullopt;
  return platform::environment_number("OMPI_COMM_WORLD_RANK");
}

}  // namespace

// Ranks share a seed to agree on weights and data, and must still drop different units. Each moves
// the default generator on by one, whatever the size of its share, so they stay in step and one
// rank's checkpoint serves all.
random::Generator generator_of_masks() {
  static const std::optional<std::uint64_t> kRank = rank_among_several();
  random::Generator shared = random::default_generator();
  if (!kRank) return shared;
  const random::State state = shared.advance(1);
  return random::Generator(
      internal::derived_seed(internal::StreamUser::kRank, {state.seed, state.counter, *kRank}));
}

Parameter linear_parameter(const Shape& shape, std::int64_t fan_in,
                           const CreationOptions& creation) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return Parameter(init::uniform(shape, -bound, bound, {creation.dtype, creation.device}));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_linear_shapes(x, weight.shape(), bias);
  const Tensor y = matmul(x, matrix_transpose(weight));
  return bias.defined() ? y + bias : y;
}

Tensor linear(const Tensor& x, const Parameter& weight, const Tensor& bias) {
  // A handle of its own, since in Python another thread may give the parameter a value meanwhile.
  const auto blocks = weight.defined() ? weight.contents()->quantized : nullptr;
  if (blocks == nullptr) return linear(x, *weight, bias);
  const DType dtype = result_type(x.dtype(), weight->dtype());
  const Tensor y = linear(astype(x, dtype), *blocks, bias);
  return astype(y, bias.defined() ? result_type(dtype, bias.dtype()) : dtype);
}

void Linear::initialize() {
  at_least("Linear", "in_features", in_features_, 0);
  at_least("Linear", "out_features", out_features_, 0);
  const CreationOptions creation = placement("Linear", options_);
  weight = linear_parameter({out_features_, in_features_}, in_features_, creation);
  if (options_.bias) bias = linear_parameter({out_features_}, in_features_, creation);
}

Tensor Linear::forward(const Tensor& x) {
  Tensor y = linear(x, weight, bias);
  if (!lora_a.defined()) return y;
  return astype(y + linear(linear(x, lora_a), lora_b) * lora_scale, y.dtype());
}

std::string Linear::extra_repr() const {
  const std::string text = Layer::extra_repr();
  return lora_a.defined() ? fmt::format("{}, lora_rank={}", text, lora_a->shape()[0]) : text;
}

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
  at_least("Embedding", "num_embeddings", num_embeddings_, 0);
  at_least("Embedding", "embedding_dim", embedding_dim_, 0);
  Tensor table = init::normal({num_embeddings_, embedding_dim_}, 0, 1, {dtype, device});
  if (options_.padding_idx)
    table.at(padding_row("Embedding", *options_.padding_idx, num_embeddings_)) = 0;
  weight = Parameter(table);
}

Tensor Embedding::forward(const Tensor& indices) {
  return embedding(indices, weight, options_.padding_idx);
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

Tensor dropout(const Tensor& x, double p, const DropoutOptions& options) {
  if (fraction("dropout", "p", p) == 0 || !options.training) return internal::unchanged(x);
  const Tensor wide = as_wide_floats("dropout", "the input", x);
  const random::Generator generator = options.generator ? *options.generator : generator_of_masks();
  const Tensor draws = random::uniform(x.shape(), {float32, x.device(), generator});
  return astype(where(draws >= p, wide * (p == 1 ? 0 : 1 / (1 - p)), 0), x.dtype());
}

void Dropout::initialize() { fraction("Dropout", "p", p_); }

Tensor Dropout::forward(const Tensor& x) { return dropout(x, p_, {.training = training()}); }

Tensor flatten(const Tensor& x, std::int64_t start_dim, std::int64_t end_dim) {
  const Shape given = x.ndim() == 0 ? Shape{1} : x.shape();
  const auto rank = static_cast<std::int64_t>(given.size());
  const std::int64_t first = start_dim < 0 ? start_dim + rank : start_dim;
  const std::int64_t last = end_dim < 0 ? end_dim + rank : end_dim;
  if (first < 0 || first > last || last >= rank) {
    fail<AxisError>("flatten: shape {} has no axes from {} to {}.", x.shape(), start_dim, end_dim);
  }
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis <= first || axis > last) shape.push_back(1);
    shape.back() *= given[axis];
  }
  return reshape(x, shape);
}

}  // namespace frit::nn
