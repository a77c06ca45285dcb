#include "frit/evaluation.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "fusion/evaluate.hpp"
#include "graph/tracing.hpp"
#include "internal/hooks.hpp"
#include "internal/info.hpp"
#include "internal/long_steps.hpp"
#include "runtime/counters.hpp"
#include "runtime/exit.hpp"
#include "runtime/settings.hpp"
#include "tensor/devices.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

std::vector<graph::Node*> nodes_of(const std::vector<Tensor>& tensors) {
  std::vector<graph::Node*> nodes;
  nodes.reserve(tensors.size());
  for (const Tensor& each : tensors) nodes.push_back(&tensor::node_of(each));
  return nodes;
}

void check_have_values(std::string_view op, std::span<graph::Node* const> nodes) {
  for (const graph::Node* node : nodes) {
    if (node->tracer == 0) continue;
    if (graph::is_kernel_value(*node)) {
      fail<TypeError>(
          "{}: a kernel's value is only known while the kernel runs, so it cannot be read, be used "
          "as a bool or a count, or outlive the kernel. Use kernel's when, loop or break_if for "
          "if, for and while; where for a choice of values; & | ~ for and, or, not; maximum for "
          "max; frit's math functions for others'.",
          op);
    }
    fail<ValueError>(
        "{}: this tensor of shape {} has no value, since it comes from an argument of a function "
        "under vmap or checkpoint, or of a loop's body. Return it from there instead of reading or "
        "keeping it, and use where instead of a branch or a shape that depends on it. Nor can it "
        "be an argument that must be a plain number, such as a shift, an offset or a fill value.",
        op, node->shape);
  }
}

void evaluate_pending(std::span<graph::Node* const> nodes, fusion::Cuts cuts = {}) {
  if (std::ranges::all_of(nodes, &graph::Node::is_computed)) return;
  check_have_values("eval", nodes);
  fusion::evaluate(nodes, tensor::host_device(), internal::evaluation_hooks().between_steps, cuts);
  tensor::count_evaluation();
  tensor::forget_last_walk();
}

}  // namespace

internal::EvaluationHooks& internal::evaluation_hooks() {
  static constinit EvaluationHooks hooks;
  return hooks;
}

void internal::stop_other_threads_at_exit() { runtime::stop_other_threads_at_exit(); }

void eval(std::span<const Tensor* const> tensors) {
  SmallVector<graph::Node*, 8> nodes;
  for (const Tensor* each : tensors) nodes.push_back(&tensor::node_of(*each));
  evaluate_pending(nodes);
}

void eval(const std::vector<Tensor>& tensors) { evaluate_pending(nodes_of(tensors)); }

void internal::eval_whole(const std::vector<Tensor>& tensors) {
  evaluate_pending(nodes_of(tensors), {.are_allowed = false});
}

std::string explain(const std::vector<Tensor>& tensors) {
  const std::vector<graph::Node*> nodes = nodes_of(tensors);
  check_have_values("explain", nodes);
  return fusion::explain(nodes);
}

Stats stats() {
  const runtime::Counters& counters = runtime::counters();
  Stats result{.launches = counters.launches,
               .matmuls = counters.matmuls,
               .compilations = counters.compilations,
               .native_compilations = counters.native_compilations,
               .plans = counters.plans};
  for (runtime::Device* device : tensor::devices_in_use()) {
    const runtime::CachingAllocator::Usage usage = device->allocator().usage();
    result.bytes_in_use += usage.in_use;
    result.peak_bytes += usage.peak;
  }
  return result;
}

void reset_peak_bytes() {
  for (runtime::Device* device : tensor::devices_in_use()) device->allocator().reset_peak();
}

std::string version() { return FRIT_VERSION; }

std::string internal::describe_engine() {
  const std::string& cache = runtime::settings().cache_directory;
  return fmt::format("frit version: {}\n{}kernel cache: {}\n", version(),
                     tensor::describe_backends(),
                     cache.empty() ? "none (set FRIT_CACHE_DIR)" : cache);
}

}  // namespace frit
