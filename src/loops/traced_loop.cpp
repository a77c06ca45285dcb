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

Tensor TracedLoop::add_carry(const Tensor& init, bool has_history) {
  return add_argument(carries, init, init.shape(), serial, has_history);
}

Tensor TracedLoop::add_slice(const Tensor& stack, bool has_history) {
  return add_argument(slices, stack, replace_axes(stack.shape(), 0, 1, {}), serial, has_history);
}

Tensor TracedLoop::add_fixed(const Tensor& value, bool has_history) {
  return add_argument(fixed, value, value.shape(), serial, has_history);
}

void TracedLoop::trace(bool records, const std::function<void()>& code) {
  std::vector<ops::LoopScope::Stream> streams;
  {
    const tensor::Levels others = tensor::muted_levels() & ~tensor::kLoopLevel;
    const tensor::Muting muting(records ? others : others | tensor::kLoopLevel);
    const ops::LoopScope scope(serial, streams);
    code();
  }
  const std::uint64_t steps =
      condition.defined() ? kStepsOfWhileLoop : static_cast<std::uint64_t>(length);
  for (const auto& [generator, first, count] : streams) {
    carries.push_back(
        {first, ops::LoopScope::reserve(generator, count * steps, node_of(first).device).first});
    next.push_back(first + count);
  }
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
