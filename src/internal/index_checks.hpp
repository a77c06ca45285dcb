#pragma once

// Checks of labels and indices, for layers that take them and for whatever stores their results.

#include <optional>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::internal {

/// Integers from 0 up to `count`, as `int64`. Any other is an `IndexError`: now if they are at hand
/// on the CPU, and else when they are evaluated. Only `ignored` is let through, as some valid
/// label.
Tensor checked_labels(std::string_view op, const Tensor& labels, std::int64_t count,
                      std::optional<std::int64_t> ignored = {});

/// The slices of `table` along its first axis that such labels name.
Tensor rows_at(std::string_view op, const Tensor& table, const Tensor& labels,
               std::optional<std::int64_t> ignored = {});

/// Throws the `IndexError` that evaluating the tensors would, and computes no more than that takes.
/// All other failures pass, so after this a pending tensor is fit to replace a good one.
void run_index_checks(const std::vector<Tensor>& tensors);

}  // namespace frit::internal
