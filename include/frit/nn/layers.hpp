#pragma once

// The plain layers, each after the function that it applies. Where a function takes a bias, an
// undefined tensor stands for none. Parameters start as PyTorch's do, from the default generator.

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "frit/nn/module.hpp"
#include "frit/random.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// `matmul(x, transpose(weight)) + bias`.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// The options of `Linear`.
struct LinearOptions {
  bool bias = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `linear` with a weight of shape (out_features, in_features).
class Linear : public Layer {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Parameter &weight, &bias;
};

/// The rows of `weight` that the indices name. A negative index is an `IndexError`. The row at
/// `padding_idx` gets no gradient.
Tensor embedding(const Tensor& indices, const Tensor& weight,
                 std::optional<std::int64_t> padding_idx = {});

/// The options of `Embedding`.
struct EmbeddingOptions {
  /// A row that starts as zeros and gets no gradient.
  std::optional<std::int64_t> padding_idx{};
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `embedding` with a weight of shape (num_embeddings, embedding_dim).
class Embedding : public Layer {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& indices) override;

  Parameter& weight;

 private:
  std::optional<std::int64_t> padding_idx_;
};

/// The options of `dropout`.
struct DropoutOptions {
  /// With false, nothing is dropped or drawn.
  bool training = true;
  /// Left out, it is the default one, from which each rank under mpirun gets masks of its own.
  std::optional<random::Generator> generator{};
};

/// Zeroes each element with probability `p`, and scales the others by `1 / (1 - p)`.
Tensor dropout(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});

/// `dropout` while the module is training.
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override;

 private:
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
struct Identity : Lambda {
  Identity();
};
/// `flatten` as a layer. By default it keeps the batch axis.
struct Flatten : Lambda {
  explicit Flatten(std::int64_t start_dim = 1, std::int64_t end_dim = -1);
};
/// `relu` as a layer.
struct ReLU : Lambda {
  ReLU();
};
/// `leaky_relu` as a layer.
struct LeakyReLU : Lambda {
  explicit LeakyReLU(double negative_slope = 0.01);
};
/// `gelu` as a layer.
struct GELU : Lambda {
  GELU();
};
/// `silu` as a layer.
struct SiLU : Lambda {
  SiLU();
};
/// `sigmoid` as a layer.
struct Sigmoid : Lambda {
  Sigmoid();
};
/// `tanh` as a layer.
struct Tanh : Lambda {
  Tanh();
};

}  // namespace frit::nn
#pragma GCC visibility pop
