#include "loops/traced_loop.hpp"

#include "frit/elementwise.hpp"
#include "loops/loop_call.hpp"
#include "ops/random/loop_scope.hpp"

namespace frit::loops {
namespace {

using tensor::node_of;

/// A while loop's length is not known, so it sets aside the draws of this many steps: 2^64 over the
/// golden ratio. The counter wraps, and the starts of successive loops stay far apart.
constexpr std::uint64_t kStepsOfWhileLoop = 0x9e3779b97f4a7c15;

Tensor add_argument(std::vector<Argument>& list, const Tensor& value, const Shape& shape,
                    std::uint64_t serial, bool has_history) {
  Tensor tracer =
      tensor::wrap(graph::make_tracer(node_of(value).device, value.dtype(), shape, serial));
  if (has_history && is_inexact(value.dtype()))
    tensor::attach_node(tracer, {tensor::kLoopLevel}, {}, nullptr);
  // Saving drops the history of transforms that have ended.
  list.push_back({tracer, tensor::save(value).tensor()});
  return tracer;
}

std::vector<Binding> bindings_of(const std::vector<Argument>& arguments) {
  std::vector<Binding> bindings;
  bindings.reserve(arguments.size());
  for (const auto& [tracer, value] : arguments) bindings.push_back({Ref(&node_of(tracer)), value});
  return bindings;
}

}  // namespace

Tensor TracedLoop::add_carry(const Tensor& init) {
  return add_argument(carries, init, init.shape(), serial, records);
}

Tensor TracedLoop::add_slice(const Tensor& stack) {
  return add_argument(slices, stack, replace_axes(stack.shape(), 0, 1, {}), serial,
                      tensor::reasons_of(stack).levels != 0);
}

Tensor TracedLoop::add_fixed(const Tensor& value) {
  return add_argument(fixed, value, value.shape(), serial, tensor::reasons_of(value).levels != 0);
}

bool TracedLoop::closes_over_tracked() const {
  const tensor::Levels levels =
      tensor::reasons_of(next).levels | tensor::reasons_of(outputs).levels;
  return (levels & ~tensor::kLoopLevel) != 0;
}

TracedLoop trace_loop(const TracedLoop& start, const std::function<void(TracedLoop&)>& make_step) {
  TracedLoop loop = start;
  std::vector<ops::LoopScope::Stream> streams;
  {
    const tensor::Levels others = tensor::muted_levels() & ~tensor::kLoopLevel;
    const tensor::Muting muting(loop.records ? others : others | tensor::kLoopLevel);
    const ops::LoopScope scope(loop.serial, streams);
    make_step(loop);
  }
  if (!loop.records && loop.closes_over_tracked()) {
    loop = start;
    loop.records = true;
    return trace_loop(loop, make_step);
  }
  const std::uint64_t steps =
      loop.condition.defined() ? kStepsOfWhileLoop : static_cast<std::uint64_t>(loop.length);
  for (const auto& [generator, first, count] : streams) {
    loop.carries.push_back(
        {first, ops::LoopScope::reserve(generator, count * steps, node_of(first).device).first});
    loop.next.push_back(first + count);
  }
  return loop;
}

ops::Tensors values_of(const TracedLoop& loop) {
  OpenLoop open{.op = loop.op,
                .serial = loop.serial,
                .carries = bindings_of(loop.carries),
                .slices = bindings_of(loop.slices),
                .fixed = bindings_of(loop.fixed),
                .length = loop.length,
                .reverse = loop.reverse};
  for (const Tensor& each : loop.next) open.results.push_back(Ref(&node_of(each)));
  for (const Tensor& each : loop.outputs) open.results.push_back(Ref(&node_of(each)));
  if (loop.condition.defined()) open.condition = Ref(&node_of(loop.condition));
  return call_loop(std::move(open));
}

}  // namespace frit::loops
