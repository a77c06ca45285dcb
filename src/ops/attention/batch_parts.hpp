#pragma once

// Attention has one batch axis. An operand that is shared along only some of the axes that were
// merged into it has no stride there, and would be copied. It has one along any single axis, so
// such a batch is cut into parts that each run along the longest.

#include "base/function_ref.hpp"
#include "ops/primitive.hpp"

namespace frit::ops {

class BatchParts {
 public:
  /// The axes that were merged. With none, the whole batch is one part.
  explicit BatchParts(const Shape& axes);

  /// A number, or a tensor whose first axis has extent 1, goes whole to each part.
  Tensors split(const Tensor& x) const;
  /// Calls `f` on each part's inputs and number, and joins the outputs.
  Tensors map(const Tensors& inputs, FunctionRef<Tensors(const Tensors&, std::int64_t)> f) const;

 private:
  std::int64_t count() const { return before_ * after_; }

  std::int64_t before_ = 1, longest_ = 1, after_ = 1;
};

}  // namespace frit::ops
