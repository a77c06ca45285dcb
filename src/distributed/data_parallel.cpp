// Training one model on several ranks, each with a share of the batch.

#include <set>

#include "base/error.hpp"
#include "distributed/job.hpp"
#include "frit/distributed.hpp"
#include "frit/evaluation.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"

namespace frit::distributed {
namespace {

/// Throws on all ranks unless their lists are alike, and then names the first difference.
void agree_on_tensors(Job& job, const char* op, const std::vector<std::string>& descriptions,
                      std::string_view how, double timeout) {
  std::string all = fmt::format(" of {} tensors{}", descriptions.size(), how);
  const Call count{op, all, timeout};
  for (const std::string& each : descriptions) all += ", " + each;
  try {
    job.agree({op, all, timeout});
  } catch (const ValueError&) {
    // Only ranks that are all in this same collective can look further together.
    if (!job.all_called(op)) throw;
    job.agree(count);
    for (const std::string& each : descriptions) job.agree({op, " with " + each, timeout});
    throw;
  }
}

std::string describe(std::string_view name, const Tensor& x) {
  return fmt::format("{} as {} {}", name, x.dtype(), x.shape());
}

/// Neighbours of one dtype and device, up to that size together. A larger one is alone.
std::vector<std::vector<Tensor>> in_buckets(const std::vector<Tensor>& leaves, std::int64_t most) {
  std::vector<std::vector<Tensor>> buckets;
  std::int64_t filled = 0;
  for (const Tensor& leaf : leaves) {
    const std::int64_t bytes = leaf.size() * static_cast<std::int64_t>(size_of(leaf.dtype()));
    if (buckets.empty() || filled + bytes > most || buckets.back()[0].dtype() != leaf.dtype() ||
        buckets.back()[0].device() != leaf.device()) {
      buckets.emplace_back();
      filled = 0;
    }
    buckets.back().push_back(leaf);
    filled += bytes;
  }
  return buckets;
}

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
  const auto buckets = in_buckets(used_anywhere(*this, gradients, leaves), options.bucket_bytes);
  std::vector<Tensor> contents;
  job->reporting_failure({kOp, "", timeout_}, [&] {
    for (const std::vector<Tensor>& bucket : buckets) {
      std::vector<Tensor> parts;
      parts.reserve(bucket.size());
      for (const Tensor& leaf : bucket) parts.push_back(gradients[leaf]);
      contents.push_back(concat(parts, {.axis = std::nullopt}));
    }
    eval(contents);  // Together, since they share the backward pass.
  });
  for (Tensor& content : contents) content = all_reduce(content, Op::kMean);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    std::int64_t start = 0;
    for (const Tensor& leaf : buckets[i]) {
      gradients.set(leaf, reshape(narrow(contents[i], 0, start, leaf.size()), leaf.shape()));
      start += leaf.size();
    }
  }
}

}  // namespace frit::distributed
