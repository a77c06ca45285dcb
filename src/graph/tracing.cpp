#include "graph/tracing.hpp"

namespace frit::graph {

KernelTrace*& KernelTrace::active() {
  thread_local KernelTrace* innermost = nullptr;
  return innermost;
}

KernelTrace& KernelTrace::for_value() {
  if (active() != nullptr) return *active();
  fail<ValueError>(
      "kernel: a value has escaped from its kernel, and means nothing outside. Return it from an "
      "element function, or store it in an output.");
}

}  // namespace frit::graph
