#include "internal/mutation.hpp"

#include "base/dtype.hpp"
#include "graph/tracing.hpp"
#include "tensor/history.hpp"

namespace frit::internal {

Tensor unchanged(const Tensor& x) {
  return tensor::reasons_of(x).levels == 0 ? tensor::detached(x) : x;
}

bool kind_fits(DType source, DType target) { return rank_of_kind(source) <= rank_of_kind(target); }

bool is_tracing_kernel() { return graph::KernelTrace::active() != nullptr; }

bool is_part_of_another(const Tensor& x) {
  const std::lock_guard lock(graph::graph_mutex());
  const graph::Node* node = &tensor::node_of(x);
  std::int32_t other_handles = node->handles - 1;
  while (node->kind() == graph::Kind::kView || node->kind() == graph::Kind::kGather) {
    node = node->inputs()[0].get();
    other_handles += node->handles;
  }
  return other_handles > 0 || node->is_copied_view ||
         (node->is_computed() && node->storage().buffer->references() > 1);
}

}  // namespace frit::internal
