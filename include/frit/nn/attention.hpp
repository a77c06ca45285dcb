#pragma once

// Attention. Queries, keys and values have the shape (..., heads, length, width).

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "frit/nn/layers.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The keys and values of the positions seen so far. A new position costs its own row: the memory
/// grows by doubling, and is written in place.
class KVCache {
 public:
  /// It makes room for `capacity` positions at the first `append`.
  explicit KVCache(std::int64_t capacity = 0);

  /// How many positions it holds.
  std::int64_t length() const { return length_; }

  /// Those positions. Both are undefined while there are none.
  Tensor keys() const;
  Tensor values() const;

  /// Adds positions. All but the length must be as for the earlier ones.
  void append(const Tensor& keys, const Tensor& values);

  /// Forgets all positions.
  void clear() { *this = KVCache(capacity_); }

  /// The keys and values, followed by zeros up to a round length. Work on these keeps its shapes
  /// for many positions, and so need not be planned again for each.
  std::pair<Tensor, Tensor> padded() const;

 private:
  friend struct CacheRecall;
  struct Latest;

  Tensor keys_, values_;
  std::weak_ptr<Latest> latest_;
  std::int64_t capacity_, length_ = 0;
};

/// The options of `scaled_dot_product_attention`.
struct AttentionOptions {
  /// It broadcasts to (..., queries, keys). Bools are true where attention is allowed, and floats
  /// are added to the scores.
  Tensor attn_mask{};
  /// The share of the weights to drop.
  double dropout_p = 0;
  /// Whether a query sees no key after its own position. It can go with a mask.
  bool is_causal = false;
  /// What the scores are multiplied by. Left out, it is `1 / sqrt(width)`.
  std::optional<double> scale{};
  /// Whether keys and values may have fewer heads, each for a group of the query's.
  bool enable_gqa = false;
  /// The keys and values are added to it, and the queries, which come after the positions that it
  /// had, attend to all that it then holds.
  KVCache* cache = nullptr;
  /// A query sees only the keys that are fewer than so many positions from its own. The time is
  /// then linear in the length.
  std::optional<std::int64_t> window{};
  /// One for each head. Each score falls by it for each position between the query and the key.
  Tensor alibi_slopes{};
};

/// The slopes of Press et al.'s ALiBi, which fall geometrically from head to head, to 1/256.
Tensor alibi_slopes(std::int64_t num_heads, const CreationOptions& options = {});

/// `matmul(softmax(matmul(query, transpose(key)) * scale), value)`. A query that may see no key
/// gives zeros, and a hidden key or value has no effect even if it is NaN. The half types are
/// widened once and rounded once.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

/// The options of `RotaryEmbedding`.
struct RotaryOptions {
  /// Pair `i` turns by `base^(-2 i / dim)` radians for each position.
  double base = 10000;
  /// Whether a pair is two neighbours, as in GPT-J, or one feature from each half, as in Llama.
  bool interleaved = false;
};

/// Marks positions by turning pairs of features. It has no parameters.
class RotaryEmbedding : public Layer, public Definition {
 public:
  /// It turns the first `dim` features, an even number, and leaves any others.
  explicit RotaryEmbedding(std::int64_t dim, const RotaryOptions& options = {})
      : dim_(dim), options_(options) {
    initialize();
  }
  explicit RotaryEmbedding(Blank /*blank*/) {}

  /// For an input of shape (..., length, width) whose first position is `offset`.
  Tensor forward(const Tensor& x, std::int64_t offset) const;
  /// From position 0.
  Tensor forward(const Tensor& x) override { return forward(x, 0); }
  /// The same as `forward`.
  Tensor operator()(const Tensor& x, std::int64_t offset = 0) const {
    check_not_replaced();
    return forward(x, offset);
  }

 private:
  Arguments arguments() override {
    return {.required = {{"dim", &dim_}},
            .optional = {{"base", &options_.base}, {"interleaved", &options_.interleaved}}};
  }
  void initialize() override;

  std::int64_t dim_ = 0;
  RotaryOptions options_;
};

/// The options of `MultiheadAttention`.
struct MultiheadOptions {
  double dropout = 0;
  bool bias = true;
  /// The widths of keys and values, if they are not the query's.
  std::optional<std::int64_t> kdim{}, vdim{};
  /// Whether inputs have the shape (batch, length, width), and not (length, batch, width).
  bool batch_first = false;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// Whether every query also sees a key and a value that are learned, and then a pair of zeros.
  bool add_bias_kv = false, add_zero_attn = false;
};

/// The options of a call of `MultiheadAttention`. As in PyTorch, its bool masks are true where
/// attention is forbidden.
struct MultiheadCallOptions {
  /// Of shape (batch, keys).
  Tensor key_padding_mask{};
  bool need_weights = true;
  /// Of shape (queries, keys) or (batch * heads, queries, keys).
  Tensor attn_mask{};
  bool average_attn_weights = true;
  /// These two are as for `scaled_dot_product_attention`. Masks cover the cache's keys too.
  bool is_causal = false;
  KVCache* cache = nullptr;
  /// Is applied to each head's queries and keys, from the cache's length on.
  const RotaryEmbedding* rotary = nullptr;
  /// These two are as for `scaled_dot_product_attention` too.
  std::optional<std::int64_t> window{};
  Tensor alibi_slopes{};
};

/// What `MultiheadAttention` gives. The weights are undefined unless they are asked for.
struct Attended {
  Tensor output, weights;
};

/// Projects its inputs, attends with several heads, and projects the result. The batch axis may be
/// left out.
class MultiheadAttention : public Module, public Definition {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const MultiheadOptions& options = {})
      : embed_dim_(embed_dim), num_heads_(num_heads), options_(options) {
    initialize();
  }
  explicit MultiheadAttention(Blank /*blank*/) {}

  /// The queries attend to the keys and values.
  Attended forward(const Tensor& query, const Tensor& key, const Tensor& value,
                   const MultiheadCallOptions& options = {}) const;
  /// The same as `forward`.
  Attended operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                      const MultiheadCallOptions& options = {}) const {
    check_not_replaced();
    return forward(query, key, value, options);
  }

  /// It has the first if all inputs have one width, and else the next three.
  Parameter& in_proj_weight = add_optional_parameter("in_proj_weight");
  Parameter& q_proj_weight = add_optional_parameter("q_proj_weight");
  Parameter& k_proj_weight = add_optional_parameter("k_proj_weight");
  Parameter& v_proj_weight = add_optional_parameter("v_proj_weight");
  Parameter& in_proj_bias = add_optional_parameter("in_proj_bias");
  Parameter &bias_k = add_optional_parameter("bias_k"), &bias_v = add_optional_parameter("bias_v");
  Linear& out_proj = add("out_proj", Linear(Blank()));

 private:
  Arguments arguments() override {
    return {.required = {{"embed_dim", &embed_dim_, kShownOnly}, {"num_heads", &num_heads_}},
            .optional = {{"dropout", &options_.dropout},
                         {"bias", &options_.bias, kInitOnly},
                         {"add_bias_kv", &options_.add_bias_kv, kInitOnly},
                         {"add_zero_attn", &options_.add_zero_attn},
                         {"kdim", &options_.kdim, kInitOnly},
                         {"vdim", &options_.vdim, kInitOnly},
                         {"batch_first", &options_.batch_first},
                         {"device", &options_.device, kInitOnly},
                         {"dtype", &options_.dtype, kInitOnly}}};
  }
  void initialize() override;

  std::int64_t embed_dim_ = 0, num_heads_ = 0;
  MultiheadOptions options_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
