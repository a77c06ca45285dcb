// The transforms that stage a call: `vmap`, which does its work for a batch, and `checkpoint`,
// which does it again in the backward pass.

#include <algorithm>

#include "autodiff/staging.hpp"
#include "base/error.hpp"
#include "frit/autodiff.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "internal/staging.hpp"

namespace frit::detail {
namespace {

using autodiff::MaybeBatched;
using autodiff::Substitution;

/// A call of `checkpoint` whose function is running on this thread, and the effects that wait for
/// it.
struct OpenCheckpoint {
  explicit OpenCheckpoint(std::uint64_t own_serial)
      : serial(own_serial), outer(std::exchange(innermost, this)) {}
  ~OpenCheckpoint() { innermost = outer; }
  OpenCheckpoint(const OpenCheckpoint&) = delete;
  OpenCheckpoint& operator=(const OpenCheckpoint&) = delete;

  static inline thread_local OpenCheckpoint* innermost = nullptr;

  const std::uint64_t serial;
  OpenCheckpoint* const outer;
  std::vector<std::pair<Tensors, internal::Effect>> effects;
};

Tensor move_axis(const Tensor& x, std::size_t from, std::size_t to) {
  return from == to ? x : moveaxis(x, from, to);
}

std::int64_t batch_size_of(const Tensors& inputs, const AxisList& in_axes) {
  const auto extent = [&](std::size_t i) {
    return inputs[i].shape()[normalize_axis("vmap", *in_axes[i], inputs[i].shape())];
  };
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!in_axes[i]) continue;
    first = first.value_or(i);
    if (extent(i) == extent(*first)) continue;
    fail<ValueError>(
        "vmap: axis {} of shape {} and axis {} of shape {} must give one batch size, but {} != "
        "{}. Choose other in_axes.",
        *in_axes[*first], inputs[*first].shape(), *in_axes[i], inputs[i].shape(), extent(*first),
        extent(i));
  }
  if (!first) fail<ValueError>("vmap: no tensor is mapped. Give one an axis in in_axes.");
  return extent(*first);
}

}  // namespace

AxisList spread_axes(const char* option, const AxisList& given,
                     const std::vector<std::size_t>& sizes) {
  if (given.size() != 1 && given.size() != sizes.size()) {
    fail<ValueError>("vmap: {} has {} entries, but needs {}, or one for all.", option, given.size(),
                     sizes.size());
  }
  AxisList axes;
  for (std::size_t i = 0; i < sizes.size(); ++i)
    axes.insert(axes.end(), sizes[i], given[given.size() == 1 ? 0 : i]);
  return axes;
}

Tensors flat_vmap(const MappedFunction& f, const Tensors& inputs, const AxisList& in_axes) {
  const auto substitution = Ref<Substitution>::make("vmap", batch_size_of(inputs, in_axes));
  Tensors arguments = inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!in_axes[i]) continue;
    const std::size_t axis = normalize_axis("vmap", *in_axes[i], inputs[i].shape());
    arguments[i] = autodiff::trace_argument(*substitution, {move_axis(inputs[i], axis, 0), true});
  }
  auto [results, out_axes] = [&] {
    const auto scope = substitution->open_scope();
    return f(arguments);
  }();
  std::vector<MaybeBatched> outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (out_axes[i]) {
      outputs.push_back({results[i], true});
    } else if (tensor::node_of(results[i]).tracer >= substitution->serial) {
      fail<ValueError>("vmap: result {} differs within the batch. Give it an axis in out_axes.", i);
    }
  }
  const Tensors batches = autodiff::finish_call(substitution, outputs);
  auto batch = batches.begin();
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] =
        out_axes[i]
            ? move_axis(*batch++, 0, normalize_axis("vmap", *out_axes[i], results[i].shape(), 1))
            : internal::unchanged(results[i]);
  }
  return std::move(results);
}

Tensors flat_checkpoint(const FlatFunction& f, const Tensors& inputs) {
  const auto substitution = Ref<Substitution>::make("checkpoint", std::nullopt);
  Tensors arguments;
  for (const Tensor& input : inputs)
    arguments.push_back(autodiff::trace_argument(*substitution, {input}));
  std::vector<MaybeBatched> outputs;
  OpenCheckpoint call(substitution->serial);
  for (const Tensor& output : f(arguments)) outputs.push_back({output});
  const std::size_t count = outputs.size();
  for (const auto& [tensors, effect] : call.effects) {
    for (const Tensor& each : tensors) outputs.push_back({each});
  }
  Tensors results = autodiff::finish_call(substitution, outputs);
  auto first = results.begin() + static_cast<std::ptrdiff_t>(count);
  for (const auto& [tensors, effect] : call.effects) {
    effect({first, first + std::ssize(tensors)});
    first += std::ssize(tensors);
  }
  results.resize(count);
  return results;
}

}  // namespace frit::detail

bool frit::internal::after_checkpoint(const std::vector<Tensor>& tensors, const Effect& effect) {
  std::vector<Tensor> values;
  std::uint64_t latest = 0;
  for (const Tensor& each : tensors) {
    values.push_back(tensor::detached(each));
    latest = std::max(latest, tensor::node_of(each).tracer);
  }
  detail::OpenCheckpoint* call = detail::OpenCheckpoint::innermost;
  while (call != nullptr && call->serial != latest) call = call->outer;
  if (call != nullptr) call->effects.emplace_back(std::move(values), effect);
  return call != nullptr;
}
