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

/// Each group of rows of `mat_a` (M, K) times its own matrix of `mat_b` (groups, K, N), as for a
/// mixture of experts. `offs` has the row at which each group ends, and any rows after the last
/// give zeros. With `mat_a` (K, M) and `mat_b` (M, N), the groups divide M, and each gives a
/// matrix. Bad `offs` are an `IndexError`, at the latest when the result is evaluated.
Tensor grouped_mm(const Tensor& mat_a, const Tensor& mat_b, const Tensor& offs);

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
  /// A row that is looked up is first scaled down to this norm, in the weight itself.
  std::optional<double> max_norm{};
  double norm_type = 2;
  /// Whether a row's gradient is divided by how often the indices name it.
  bool scale_grad_by_freq = false;
};

/// `embedding` with all of `Embedding`'s options. It does not read their dtype and device.
Tensor embedding_with(const Tensor& indices, const Parameter& weight,
                      const EmbeddingOptions& options);

/// `embedding` with a weight of shape (num_embeddings, embedding_dim).
class Embedding : public Layer, public Definition {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {})
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim), options_(options) {
    initialize();
  }
  explicit Embedding(Blank /*blank*/) {}
  Tensor forward(const Tensor& indices) override {
    return embedding_with(indices, weight, options_);
  }
  /// Whether a call gives the weight a new value.
  bool renormalizes() const { return options_.max_norm.has_value(); }

  Parameter& weight = add_parameter("weight");

 private:
  Arguments arguments() override {
    return {.required = {{"num_embeddings", &num_embeddings_, kShownOnly},
                         {"embedding_dim", &embedding_dim_, kShownOnly}},
            .optional = {{"padding_idx", &options_.padding_idx},
                         {"max_norm", &options_.max_norm},
                         {"norm_type", &options_.norm_type},
                         {"scale_grad_by_freq", &options_.scale_grad_by_freq}},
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

 protected:
  double rate() const { return p_; }

 private:
  Arguments arguments() override { return {.optional = {{"p", &p_}}}; }
  void initialize() override;

  double p_;
};

/// `dropout` of whole channels, which so many spatial axes follow. The batch axis may be left out.
Tensor channel_dropout(const Tensor& x, std::size_t axes, double p = kDropoutRate,
                       const DropoutOptions& options = {});

/// `channel_dropout` while the module is training. Use it as `Dropout1d`, `Dropout2d` or
/// `Dropout3d`.
template <std::size_t kAxes>
class ChannelDropout : public Dropout {
 public:
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override {
    return channel_dropout(x, kAxes, rate(), {.training = training()});
  }
  std::string class_name() const override { return "Dropout" + std::to_string(kAxes) + "d"; }
};
using Dropout1d = ChannelDropout<1>;
using Dropout2d = ChannelDropout<2>;
using Dropout3d = ChannelDropout<3>;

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

/// Splits one axis into several, of which one may be -1.
class Unflatten : public Layer, public Definition {
 public:
  Unflatten(std::int64_t dim, Shape unflattened_size)
      : dim_(dim), size_(std::move(unflattened_size)) {}
  explicit Unflatten(Blank /*blank*/) {}
  Tensor forward(const Tensor& x) override;

 private:
  Arguments arguments() override {
    return {.required = {{"dim", &dim_}, {"unflattened_size", &size_}}};
  }

  std::int64_t dim_ = 0;
  Shape size_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
