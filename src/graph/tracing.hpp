#pragma once

// While a user's kernel is recorded, its values are nodes on tracers of a special sort, so
// that the ordinary operations serve as its language. This is all that the graph knows of that.

#include <cstdint>

#include "graph/node.hpp"

namespace frit::graph {

/// Set in the `tracer` of every node that is a kernel's value.
inline constexpr std::uint64_t kKernelValue = std::uint64_t{1} << 63;

inline bool is_kernel_value(const Node& node) { return node.tracer >= kKernelValue; }

/// The recording of a kernel.
class KernelTrace {
 public:
  virtual ~KernelTrace() = default;

  /// Sees each node that is made from its values, before its kind's own fields are set. It throws
  /// if the node cannot be.
  virtual void adopt(Node& node) = 0;
  /// The dtype of run-time scalars that are not integers.
  virtual DType scalar_float() const = 0;

  /// The innermost on this thread, or null.
  static KernelTrace*& active();
  /// The same, for a value that is being used. Throws if there is none.
  static KernelTrace& for_value();
};

}  // namespace frit::graph
