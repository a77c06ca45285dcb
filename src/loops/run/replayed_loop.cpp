#include "loops/run/replayed_loop.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "fusion/replay.hpp"
#include "loops/run/chunks.hpp"
#include "runtime/invariants.hpp"

namespace frit::loops {
namespace {

using fusion::Location;

/// Slice number `index` of a tensor, whose slices are like that node.
Location slice_of(const Tensor& whole, const graph::Node& slice, std::int64_t index) {
  const graph::Node& node = tensor::node_of(whole);
  return {node.storage().buffer, node.data() + index * slice.bytes(),
          node.storage().offset + index * slice.size};
}

class ReplayedLoop {
 public:
  ReplayedLoop(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs)
      : loop_(loop),
        inputs_(inputs),
        outputs_(outputs),
        device_(ops::device_of(outputs[0])),
        body_(device_, loop.body.parameters, loop.body.results, loop.carries),
        arguments_(inputs.size()),
        results_(outputs.size()) {
    for (std::size_t i = 0; i < loop.carries; ++i)
      results_[i] = slice_of(inputs[i], *loop.body.parameters[i], 0);
    if (!loop.condition) return;
    condition_.emplace(device_, loop.condition->parameters, loop.condition->results, 0);
    answer_.buffer = Ref<runtime::Buffer>::make(device_.allocator(), 1);
    answer_.data = answer_.buffer->data();
  }

  void run() {
    const runtime::Invariants invariants(captured_memory());
    run_in_chunks(loop_, device_, 1, [&](std::int64_t first, std::int64_t count) {
      for (std::int64_t step = first; step < first + count; ++step) {
        if (condition_ && !goes_on()) return false;
        run_step(loop_.reverse ? loop_.length - 1 - step : step);
      }
      return true;
    });
    for (std::size_t i = 0; i < loop_.carries; ++i) {
      fusion::copy_within(device_, ops::address_of(outputs_[i]), results_[i].data,
                          loop_.body.results[i]->bytes());
    }
  }

 private:
  /// Not what another library shares, which a user's op in the body could change.
  std::vector<std::span<const std::byte>> captured_memory() const {
    std::vector<std::span<const std::byte>> regions;
    for (std::size_t i = loop_.carries + loop_.scanned; i < inputs_.size(); ++i) {
      const graph::Node& node = tensor::node_of(inputs_[i]);
      if (device_.is_host() && !node.storage().buffer->may_change_unseen())
        regions.emplace_back(node.data(), node.bytes());
    }
    return regions;
  }

  /// Those after the carries.
  void set_arguments(std::int64_t index) {
    for (std::size_t i = loop_.carries; i < inputs_.size(); ++i) {
      arguments_[i] = slice_of(inputs_[i], *loop_.body.parameters[i],
                               i < loop_.carries + loop_.scanned ? index : 0);
    }
  }

  bool goes_on() {
    std::copy_n(results_.begin(), loop_.carries, arguments_.begin());
    set_arguments(0);
    condition_->run(arguments_, {&answer_, 1});
    std::byte holds{};
    device_.download(&holds, answer_.data, 1);
    return holds != std::byte{0};
  }

  void run_step(std::int64_t index) {
    for (std::size_t i = 0; i < loop_.carries; ++i) arguments_[i] = std::move(results_[i]);
    set_arguments(index);
    for (std::size_t i = loop_.carries; i < outputs_.size(); ++i)
      results_[i] = slice_of(outputs_[i], *loop_.body.results[i], index);
    body_.run(arguments_, results_);
  }

  const Loop& loop_;
  const ops::Tensors &inputs_, &outputs_;
  runtime::Device& device_;
  fusion::Replay body_;
  std::optional<fusion::Replay> condition_;
  /// Between steps, the carries are among the results.
  std::vector<Location> arguments_, results_;
  Location answer_;
};

}  // namespace

void replay_loop(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs) {
  ReplayedLoop(loop, inputs, outputs).run();
}

}  // namespace frit::loops
