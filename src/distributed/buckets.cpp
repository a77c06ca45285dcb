#include "distributed/buckets.hpp"

#include "base/error.hpp"
#include "frit/views.hpp"

namespace frit::distributed {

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

std::vector<std::vector<Tensor>> in_buckets(const std::vector<Tensor>& tensors, std::int64_t most) {
  std::vector<std::vector<Tensor>> buckets;
  std::int64_t filled = 0;
  for (const Tensor& each : tensors) {
    const std::int64_t bytes = bytes_of(each);
    if (buckets.empty() || filled + bytes > most || buckets.back()[0].dtype() != each.dtype() ||
        buckets.back()[0].device() != each.device()) {
      buckets.emplace_back();
      filled = 0;
    }
    buckets.back().push_back(each);
    filled += bytes;
  }
  return buckets;
}

std::vector<Tensor> parts_like(const Tensor& joined, const std::vector<Tensor>& models) {
  std::vector<Tensor> parts;
  for (std::int64_t start = 0; const Tensor& each : models) {
    parts.push_back(reshape(narrow(joined, 0, start, each.size()), each.shape()));
    start += each.size();
  }
  return parts;
}

}  // namespace frit::distributed
