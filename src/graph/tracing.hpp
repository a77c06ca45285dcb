#pragma once

// While a user's kernel is traced, its values are nodes on special tracers, so that the ordinary
// operations serve as its language. This is all that the graph knows of kernels.

#include <cstdint>

#include "graph/node.hpp"

namespace frit::graph {

/// Set in the `tracer` of every node that is a kernel's value.
inline constexpr std::uint64_t kKernelValue = std::uint64_t{1} << 63;

inline bool is_kernel_value(const Node& node) { return node.tracer >= kKernelValue; }

/// The trace of a kernel, while it is being made.
class KernelTrace {
 public:
  virtual ~KernelTrace() = default;

  /// Sees each node that is made from its values, before its kind's own fields are set. It throws
  /// if the node cannot be.
  virtual void adopt(Node& node) = 0;
  /// The dtype of run-time scalars that are not integers.
  virtual DType scalar_float() const = 0;

  /// The innermost on this thread, or null.
  static KernelTrace*& active() {
    thread_local KernelTrace* innermost = nullptr;
    return innermost;
  }
  /// The same, for a value that is being used. Throws if there is none.
  static KernelTrace& for_value() {
    if (active() != nullptr) return *active();
    fail<ValueError>(
        "kernel: a value has escaped from its kernel, and means nothing outside. Return it from an "
        "element function, or store it in an output.");
  }
};

}  // namespace frit::graph
