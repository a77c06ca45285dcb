// An optimiser whose ranks each keep the state of some parameters, as in stage 1 of ZeRO.

#include <algorithm>

#include "base/error.hpp"
#include "distributed/buckets.hpp"
#include "frit/distributed.hpp"
#include "frit/joining.hpp"

namespace frit::distributed {
namespace {

class RankSharding final : public detail::Sharding {
 public:
  RankSharding(const Group& group, double timeout)
      : Sharding(group.rank, group.size), group_(group), timeout_(timeout) {}

  void share(std::vector<Tensor>& values, const std::vector<int>& owners) const override {
    std::vector<std::string> descriptions;
    for (std::size_t i = 0; i < values.size(); ++i)
      descriptions.push_back(describe(fmt::format("a parameter of rank {}", owners[i]), values[i]));
    agree_on_tensors(job_, "step", descriptions, " that have gradients", timeout_);
    for (int owner = 0; owner < size; ++owner) {
      std::vector<Tensor> own;
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (owners[i] == owner) own.push_back(values[i]);
      }
      std::size_t next = 0;
      for (const std::vector<Tensor>& bucket : in_buckets(own, AverageOptions().bucket_bytes)) {
        const Tensor all = group_.broadcast(concat(bucket, {.axis = std::nullopt}), owner);
        for (Tensor& part : parts_like(all, bucket)) {
          while (owners[next] != owner) ++next;
          values[next++] = std::move(part);
        }
      }
    }
  }

  // Collectives, since `send` could meet a tensor of the user's that is still on its way.
  TensorDict collect(const TensorDict& own, bool everywhere) const override {
    job_.agree(
        {everywhere ? "state_dict" : "save_checkpoint", " of a sharded optimiser", timeout_});
    TensorDict all;
    for (int owner = 0; owner < size; ++owner) {
      const auto count = static_cast<std::size_t>(numbers_from(owner, {std::ssize(own)})[0]);
      for (std::size_t i = 0; i < count; ++i) {
        auto [name, value] =
            entry_from(owner, owner == rank ? *(own.begin() + static_cast<std::ptrdiff_t>(i))
                                            : TensorDict::Entry("", zeros({}, {.device = "cpu"})));
        if (everywhere || rank == 0) all.set(std::move(name), std::move(value));
      }
    }
    return all;
  }

  void on_first_rank(const char* op, const std::function<void()>& work) const override {
    const Call call{op, "", timeout_};
    if (rank == 0) job_.reporting_failure(call, work);
    job_.agree(call);
  }

 private:
  /// The owner's, however many those are.
  std::vector<std::int64_t> numbers_from(int owner, std::vector<std::int64_t> numbers) const {
    const CreationOptions host{int64, "cpu"};
    numbers.resize(
        group_.broadcast(asarray(std::ssize(numbers), host), owner).item<std::int64_t>());
    return group_.broadcast(asarray(numbers, host), owner).to_vector<std::int64_t>();
  }

  TensorDict::Entry entry_from(int owner, const TensorDict::Entry& given) const {
    const auto& [name, value] = given;
    const auto letters = numbers_from(owner, {name.begin(), name.end()});
    const Shape shape = numbers_from(owner, value.shape());
    const auto dtype =
        static_cast<DType>(numbers_from(owner, {static_cast<std::int64_t>(value.dtype())})[0]);
    return {std::string(letters.begin(), letters.end()),
            group_.broadcast(owner == rank ? value.to_device("cpu") : zeros(shape, {dtype, "cpu"}),
                             owner)};
  }

  Group group_;
  Job& job_ = *Job::current();
  double timeout_;
};

}  // namespace

void Group::shard(optim::Optimizer& optimizer) const {
  Job* job = Job::current();
  if (job == nullptr) return;
  std::vector<std::string> descriptions;
  for (const nn::Parameter& each : optimizer.parameters())
    descriptions.push_back(describe(fmt::format("parameter {}", descriptions.size()), each));
  agree_on_tensors(*job, "shard", descriptions, "", timeout_);
  detail::OptimizerAccess::shard(optimizer, std::make_shared<RankSharding>(*this, timeout_));
}

}  // namespace frit::distributed
