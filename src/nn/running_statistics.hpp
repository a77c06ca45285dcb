#pragma once

#include <optional>
#include <string_view>

#include "frit/nn/parameter.hpp"

namespace frit::nn {

/// What batch norm and instance norm remember of the batches that they have seen.
struct RunningStatistics {
  /// Moves them towards those of one batch, which have an element for each channel.
  void update(const Tensor& batch_mean, const Tensor& batch_variance) const;

  std::string_view op;
  /// The last may be a handle on nothing, if there is a momentum.
  Buffer means, variances, batches;
  std::optional<double> momentum;
};

}  // namespace frit::nn
