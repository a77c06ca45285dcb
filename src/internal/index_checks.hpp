#pragma once

// Checks of labels and indices, for layers that take them and for whatever stores their results.

#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::internal {

/// Integers from 0 up to `count`, as `int64`. Any other is an `IndexError`: now if they are at hand
/// on the CPU, and else when they are evaluated.
Tensor checked_labels(std::string_view op, const Tensor& labels, std::int64_t count);

/// The slices of `table` along its first axis that such labels name.
Tensor rows_at(std::string_view op, const Tensor& table, const Tensor& labels);

/// Throws the `IndexError` that evaluating the tensors would, and computes no more than that takes.
/// All other failures pass, so after this a pending tensor is fit to replace a good one.
void run_index_checks(const std::vector<Tensor>& tensors);

}  // namespace frit::internal
