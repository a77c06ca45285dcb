#include "ops/random/vmap_scope.hpp"

#include <utility>

#include "frit/elementwise.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {
namespace {

thread_local const VmapScope* innermost = nullptr;

}  // namespace

VmapScope::VmapScope(std::int64_t count, Unbatch unbatch)
    : count_(count), unbatch_(std::move(unbatch)), outer_(std::exchange(innermost, this)) {}

VmapScope::~VmapScope() { innermost = outer_; }

std::uint64_t VmapScope::batch_size() {
  std::uint64_t all = 1;
  for (const VmapScope* scope = innermost; scope != nullptr; scope = scope->outer_)
    all *= static_cast<std::uint64_t>(scope->count_);
  return all;
}

Tensor VmapScope::position(runtime::Device& device) {
  Tensor total;
  std::uint64_t stride = 1;
  for (const VmapScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    const Tensor all = astype(tensor::wrap(graph::make_iota(device, {scope->count_})), uint64);
    const Tensor own = scope->unbatch_(all);
    total = total.defined() ? total + own * stride : own;
    stride *= static_cast<std::uint64_t>(scope->count_);
  }
  return total;
}

}  // namespace frit::ops
