#pragma once

// The plain layers, each after the function that it applies. Where a function takes a bias, an
// undefined tensor stands for none. Parameters start as PyTorch's do, from the default generator.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"
#include "frit/random.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// `matmul(x, transpose(weight)) + bias`.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// The same, by the parameter's blocks if it is quantised. That does not change the result's dtype.
Tensor linear(const Tensor& x, const Parameter& weight, const Tensor& bias = {});

/// The options of `Linear`.
struct LinearOptions {
  bool bias = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `linear` with a weight of shape (out_features, in_features).
class Linear : public Layer, public Definition {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {})
      : in_features_(in_features), out_features_(out_features), options_(options) {
    initialize();
  }
  explicit Linear(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  Parameter &weight = add_parameter("weight"), &bias = add_optional_parameter("bias");
  /// After `add_lora`, it adds `linear(linear(x, lora_a), lora_b) * lora_scale` to its result.
  Parameter &lora_a = add_optional_parameter("lora_a"), &lora_b = add_optional_parameter("lora_b");
  Buffer& lora_scale = add_optional_buffer("lora_scale");

 private:
  Arguments arguments() override {
    return {.required = {{"in_features", &in_features_, kShownOnly},
                         {"out_features", &out_features_, kShownOnly}},
            .optional = {{"bias", &options_.bias, kInitOnly},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t in_features_ = 0, out_features_ = 0;
  LinearOptions options_;
};

/// The rows of `weight` that the indices name. A negative index is an `IndexError`. The row at
/// `padding_idx` gets no gradient.
Tensor embedding(const Tensor& indices, const Tensor& weight,
                 std::optional<std::int64_t> padding_idx = {});
/// The same, by the parameter's blocks if it is quantised. The rows have the parameter's dtype.
Tensor embedding(const Tensor& indices, const Parameter& weight,
                 std::optional<std::int64_t> padding_idx = {});

/// The options of `Embedding`.
struct EmbeddingOptions {
  /// A row that starts as zeros and gets no gradient.
  std::optional<std::int64_t> padding_idx{};
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `embedding` with a weight of shape (num_embeddings, embedding_dim).
class Embedding : public Layer, public Definition {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {})
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim), options_(options) {
    initialize();
  }
  explicit Embedding(Blank /*blank*/) {}
  Tensor forward(const Tensor& indices) override;

  Parameter& weight = add_parameter("weight");

 private:
  Arguments arguments() override {
    return {.required = {{"num_embeddings", &num_embeddings_, kShownOnly},
                         {"embedding_dim", &embedding_dim_, kShownOnly}},
            .optional = {{"padding_idx", &options_.padding_idx}},
            .keyword_only = {{"device", &options_.device, kInitOnly},
                             {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t num_embeddings_ = 0, embedding_dim_ = 0;
  EmbeddingOptions options_;
};

/// A new last axis of `int64`, with 1 at each label and 0 elsewhere. With -1 classes, it ends at
/// the greatest label, which is then evaluated. A label that names no class is an `IndexError`.
Tensor one_hot(const Tensor& labels, std::int64_t num_classes = -1);

/// The options of `dropout`.
struct DropoutOptions {
  /// With false, nothing is dropped or drawn.
  bool training = true;
  /// Left out, it is the default one, from which each rank under mpirun gets masks of its own.
  std::optional<random::Generator> generator{};
};

/// The default `p` of `dropout` and `Dropout`.
inline constexpr double kDropoutRate = 0.5;

/// Zeroes each element with probability `p`, and scales the others by `1 / (1 - p)`.
Tensor dropout(const Tensor& x, double p = kDropoutRate, const DropoutOptions& options = {});

/// `dropout` while the module is training.
class Dropout : public Layer, public Definition {
 public:
  explicit Dropout(double p = kDropoutRate) : p_(p) { initialize(); }
  Tensor forward(const Tensor& x) override;

 private:
  Arguments arguments() override { return {.optional = {{"p", &p_}}}; }
  void initialize() override;

  double p_;
};

/// Joins the axes from `start_dim` to `end_dim` into one.
Tensor flatten(const Tensor& x, std::int64_t start_dim = 0, std::int64_t end_dim = -1);

/// Any function as a layer: `nn::Lambda(softplus)`.
class Lambda : public Layer {
 public:
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

/// Gives its input.
struct Identity : Layer {
  Tensor forward(const Tensor& x) override { return x; }
};

/// `flatten` as a layer. By default it keeps the batch axis.
class Flatten : public Layer, public Definition {
 public:
  explicit Flatten(std::int64_t start_dim = 1, std::int64_t end_dim = -1)
      : start_dim_(start_dim), end_dim_(end_dim) {}
  Tensor forward(const Tensor& x) override { return flatten(x, start_dim_, end_dim_); }

 private:
  Arguments arguments() override {
    return {.optional = {{"start_dim", &start_dim_}, {"end_dim", &end_dim_}}};
  }

  std::int64_t start_dim_, end_dim_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
