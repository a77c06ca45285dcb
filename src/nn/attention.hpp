#pragma once

#include <string_view>

#include "frit/nn/attention.hpp"

namespace frit::nn {

/// `scaled_dot_product_attention`, with its weights if they are wanted.
Attended attend(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                const AttentionOptions& options, bool wants_weights);

}  // namespace frit::nn
