#pragma once

// What `nn`'s attention is made of. Its arguments have been checked.

#include <cstdint>

#include "frit/tensor.hpp"

namespace frit::internal {

/// `matmul`, where each head of `b` serves a group of neighbouring heads of `a`.
Tensor grouped_matmul(const Tensor& a, const Tensor& b);

/// Which keys each query sees.
struct Visibility {
  /// Undefined, or it broadcasts to the scores. Bools allow, and floats are added.
  Tensor mask{};
  bool is_causal = false;
  /// Whether there may be padding after the real keys.
  bool is_padded = false;
  /// As int64 constants, so that they can change without a new plan: how many keys come before the
  /// first query, and how many are real.
  Tensor earlier{}, keys{};
};

/// The softmax of the visible scores. A query that a mask leaves no key gets zeros.
Tensor attention_weights(const Tensor& scores, const Visibility& visibility);

/// Attention as one primitive, which a GPU computes without ever storing the scores. The three have
/// four axes, one half-precision dtype, one batch and one width, and elements. The mask has four
/// axes, is bool or float32, and gets no gradient.
Tensor fused_attention(const Tensor& query, const Tensor& key, const Tensor& value, double scale,
                       const Visibility& visibility);

/// Whether the tensor is being differentiated.
bool has_history(const Tensor& x);

}  // namespace frit::internal
