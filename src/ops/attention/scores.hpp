#pragma once

#include "internal/attention.hpp"

namespace frit::ops {

/// The heads of each group as one taller matrix.
Tensor with_heads(const Tensor& x, std::int64_t heads);

/// The scores with the mask added, and minus infinity for each that is hidden.
Tensor masked_scores(const Tensor& scores, const internal::Visibility& visibility);

/// `x`, which is shaped like the scores, with 0 for each that is hidden.
Tensor where_visible(const Tensor& x, const internal::Visibility& visibility);

}  // namespace frit::ops
