#pragma once

// A loop's step on tracers, with its history. Derivatives of a loop are such loops again, and their
// steps read the tracers and the autograd nodes of the first.

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ops/primitive.hpp"

namespace frit::loops {

/// What the step sees in the place of a tensor, or of one of its slices.
struct Argument {
  Tensor tracer, value;
};

struct TracedLoop {
  /// A tracer for one more argument. With `has_history`, the work on it is recorded.
  Tensor add_carry(const Tensor& init, bool has_history);
  Tensor add_slice(const Tensor& stack, bool has_history);
  Tensor add_fixed(const Tensor& value, bool has_history);

  /// Runs the code that makes the step. Draws there become further carries. With `records`, the
  /// work on tracers that have history is recorded, also within `no_grad`.
  void trace(bool records, const std::function<void()>& code);

  /// For messages.
  std::string_view op;
  /// That of its tracers. It is lower than that of any autograd node made from them.
  std::uint64_t serial = 0;
  /// It means nothing with a condition.
  std::int64_t length = 0;
  bool reverse = false;
  /// The last are the same in each step.
  std::vector<Argument> carries{}, slices{}, fixed{};
  /// The carries for the next step, and one slice of each stacked output.
  ops::Tensors next{}, outputs{};
  Tensor condition{};
};

/// The last carries and then the stacks, pending and without history.
ops::Tensors values_of(const TracedLoop& loop);

}  // namespace frit::loops
