// Training one model on several ranks, each with a share of the batch.

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "distributed/averager.hpp"
#include "distributed/buckets.hpp"
#include "frit/distributed.hpp"
#include "frit/evaluation.hpp"
#include "frit/joining.hpp"
#include "internal/long_steps.hpp"

namespace frit::distributed {
namespace {

/// The leaves that have a gradient on some rank.
std::vector<Tensor> used_anywhere(const Group& group, const Gradients& gradients,
                                  const std::vector<Tensor>& leaves) {
  std::vector<bool> is_used;
  is_used.reserve(leaves.size());
  for (const Tensor& leaf : leaves) is_used.push_back(gradients.contains(leaf));
  is_used = group.all_reduce(asarray(is_used, {.device = "cpu"})).to_vector<bool>();
  std::vector<Tensor> used;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (is_used[i]) used.push_back(leaves[i]);
  }
  return used;
}

using Buckets = std::vector<std::vector<Tensor>>;

Tensor content_of(const Gradients& gradients, const std::vector<Tensor>& bucket) {
  std::vector<Tensor> parts;
  for (const Tensor& leaf : bucket) parts.push_back(gradients[leaf]);
  return concat(parts, {.axis = std::nullopt});
}

std::vector<Tensor> means_at_once(const Group& group, const Call& call, const Gradients& gradients,
                                  const Buckets& buckets) {
  std::vector<Tensor> contents;
  Job::current()->reporting_failure(call, [&] {
    for (const std::vector<Tensor>& bucket : buckets)
      contents.push_back(content_of(gradients, bucket));
    eval(contents);  // Together, since they share the backward pass.
  });
  for (Tensor& content : contents) content = group.all_reduce(content, Op::kMean);
  return contents;
}

/// Runs the backward pass as far as each bucket needs, and goes on while that one travels.
std::vector<Tensor> means_in_turn(const Group& group, const Call& call, const Gradients& gradients,
                                  const Buckets& buckets) {
  Averager averager(group);
  for (const std::vector<Tensor>& bucket : buckets) {
    try {
      Tensor content = content_of(gradients, bucket);
      internal::eval_whole({content});
      averager.add(std::move(content));
    } catch (const Error&) {
      averager.finish();  // The others learn of it in this bucket's place.
      Job::current()->reporting_failure(call, [] { throw; });
    }
  }
  return averager.finish();
}

}  // namespace

void Group::broadcast_state(nn::Module& model, int root) const {
  const TensorDict own = model.state_dict();
  if (Job* job = Job::current()) {
    std::vector<std::string> descriptions;
    for (const auto& [name, value] : own) {
      const QuantizedTensor* blocks = own.quantized(name);
      descriptions.push_back(blocks != nullptr ? fmt::format("{}: {}", name, repr(*blocks))
                                               : describe(name, value));
    }
    agree_on_tensors(*job, "broadcast_state", descriptions, "", timeout_);
  }
  TensorDict state;
  for (const auto& [name, value] : own) {
    if (const QuantizedTensor* blocks = own.quantized(name)) {
      state.set(name, QuantizedTensor(broadcast(blocks->bytes(), root), blocks->format()));
    } else {
      state.set(name, broadcast(value, root));
    }
  }
  model.load_state_dict(state);
}

void Group::average_gradients(Gradients& gradients, const std::vector<nn::Parameter>& parameters,
                              const AverageOptions& options) const {
  constexpr const char* kOp = "average_gradients";
  Job* job = Job::current();
  if (job == nullptr) return;
  std::vector<Tensor> leaves;
  std::vector<std::string> descriptions;
  std::set<const Tensor*> seen;
  for (const nn::Parameter& parameter : parameters) {
    if (!parameter.requires_grad() || !seen.insert(&*parameter).second) continue;
    descriptions.push_back(describe(fmt::format("parameter {}", leaves.size()), parameter));
    leaves.push_back(parameter);
  }
  agree_on_tensors(*job, kOp, descriptions, fmt::format(" in buckets of {}", options.bucket_bytes),
                   timeout_);
  std::vector<Tensor> used = used_anywhere(*this, gradients, leaves);
  std::ranges::reverse(used);  // The backward pass reaches the last layers first.
  const auto buckets = in_buckets(used, options.bucket_bytes);
  const Call call{kOp, "", timeout_};
  const bool overlaps =
      buckets.size() > 1 && job->allows_threads() &&
      std::ranges::all_of(used, [](const Tensor& each) { return each.device() == Device("cpu"); });
  const std::vector<Tensor> means =
      (overlaps ? means_in_turn : means_at_once)(*this, call, gradients, buckets);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    const std::vector<Tensor> parts = parts_like(means[i], buckets[i]);
    for (std::size_t j = 0; j < parts.size(); ++j) gradients.set(buckets[i][j], parts[j]);
  }
}

}  // namespace frit::distributed
