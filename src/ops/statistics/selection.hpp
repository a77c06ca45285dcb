#pragma once

// Selecting from rows, which lie along the last axis and are not empty. The CPU does it in linear
// time, and other devices by their radix sort.

#include "frit/tensor.hpp"

namespace frit::ops {

/// What each sorted row would have at its int64 ranks, which are in range. A zero is +0. Both
/// tensors have the same other axes.
Tensor order_statistics(const Tensor& rows, const Tensor& ranks);

/// Each row, partitioned at these distinct, ascending ranks.
Tensor partitioned(const Tensor& rows, const Shape& ranks);

/// The positions that `partitioned` takes its elements from.
Tensor partitioning(const Tensor& rows, const Shape& ranks);

}  // namespace frit::ops
