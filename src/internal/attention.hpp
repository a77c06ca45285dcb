#pragma once

// What `nn`'s attention is made of. Its arguments have been checked.

#include <cstdint>
#include <functional>
#include <utility>

#include "frit/random.hpp"
#include "frit/tensor.hpp"

namespace frit::internal {

/// How queries weigh keys.
struct Weighing {
  double scale = 1;
  /// Undefined, or it has four axes and broadcasts to the scores. Bools allow, and floats, which
  /// have the scores' dtype, are added.
  Tensor mask{};
  bool is_causal = false;
  /// Whether there may be padding after the real keys.
  bool is_padded = false;
  /// As int64 constants, so that they can change without a new plan: how many keys come before the
  /// first query, and how many are real.
  Tensor earlier{}, keys{};
  /// The share of the weights to drop. If it is above 0, `draw_dropout` sets the next two.
  double dropout = 0;
  Tensor counters{}, seed{};
};

/// Takes a draw for each of the scores from the generator, as `random::uniform` would.
void draw_dropout(Weighing& weighing, const random::Generator& generator, const Shape& scores);

/// Queries are (batch, heads, queries, width), and keys and values (batch, groups, keys, width),
/// all of one floating dtype.
struct AttentionInputs {
  Tensor query, key, value;
  /// If merging batch axes has repeated an operand or the mask, their extents.
  Shape repeating_axes{};
};

/// Whether it would take a large copy to broadcast the operand to so many elements, and to merge
/// its batch axes. Those are all but its last three.
bool is_costly_to_repeat(const Tensor& operand, std::int64_t elements, const Tensor& query);

/// The weights, in float32 for a half type. A query that a mask leaves no key gets zeros.
Tensor attention_weights(const Tensor& query, const Tensor& key, const Weighing& weighing);

/// Gives the keys and values again when a backward pass needs them, so that history need not keep
/// them. Their padding may hold anything by then.
using Recall = std::function<std::pair<Tensor, Tensor>()>;

/// Attention as one primitive, which never stores the weights. `recall` may be null.
Tensor fused_attention(const AttentionInputs& given, const Weighing& weighing,
                       const Recall& recall);

/// From (heads, queries + keys - 1), a view of (1, heads, queries, keys) whose element depends only
/// on the key's position less the query's. It has no derivative.
Tensor by_distance(const Tensor& table, std::int64_t queries, std::int64_t keys);

/// Whether the tensor is being differentiated.
bool has_history(const Tensor& x);

}  // namespace frit::internal
