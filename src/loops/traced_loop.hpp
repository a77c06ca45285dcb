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
  /// A tracer for one more argument.
  Tensor add_carry(const Tensor& init);
  Tensor add_slice(const Tensor& stack);
  Tensor add_fixed(const Tensor& value);

  /// Whether the step reads a tensor that `backward` or a transform is differentiating.
  bool closes_over_tracked() const;

  /// For messages.
  std::string_view op;
  /// That of its tracers. It is lower than that of any autograd node made from them.
  std::uint64_t serial = 0;
  /// It means nothing with a condition.
  std::int64_t length = 0;
  bool reverse = false;
  /// Whether the work on new tracers is recorded.
  bool records = false;
  /// The last are the same in each step.
  std::vector<Argument> carries{}, slices{}, fixed{};
  /// The carries for the next step, and one slice of each stacked output.
  ops::Tensors next{}, outputs{};
  Tensor condition{};
};

/// A copy of `start`, which `make_step` has completed. Its draws become further carries. If that
/// was not recorded, and yet has met a tracked tensor, it is done again.
TracedLoop trace_loop(const TracedLoop& start, const std::function<void(TracedLoop&)>& make_step);

/// The last carries and then the stacks, pending and without history.
ops::Tensors values_of(const TracedLoop& loop);

}  // namespace frit::loops
