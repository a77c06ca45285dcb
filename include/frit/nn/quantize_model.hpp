#pragma once

// Quantising a model's weights in place. See docs/training.md.

#include <string>
#include <string_view>
#include <vector>

#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `nn::quantize`.
struct QuantizeOptions {
  /// The layers' paths or their endings, such as "mlp.up_proj". Left out, all of them.
  std::vector<std::string> targets{};
};

/// Rounds the weights of the `Linear`, `Embedding` and `MultiheadAttention` layers to the format,
/// and freezes them. They keep their dtypes and ties. Returns the paths of the layers that stay as
/// they were, since the format's blocks do not divide their rows. Throws if that is all of them.
std::vector<std::string> quantize(Module& model, std::string_view format,
                                  const QuantizeOptions& options = {});

}  // namespace frit::nn
#pragma GCC visibility pop
