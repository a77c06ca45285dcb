#include "loops/loop_call.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace frit::loops {
namespace {

Shape stack_shape(std::int64_t length, const graph::Node& slice) {
  return replace_axes(slice.shape, 0, 0, {length});
}

}  // namespace

// The planner cannot look into it, so it needs no key.
LoopCall::LoopCall(std::string_view own_op, Loop own_loop, bool checks_values)
    : Primitive({},
                {.is_launch = false, .checks_values = checks_values, .takes_device_memory = true}),
      op(own_op),
      loop(std::move(own_loop)) {}

std::vector<ops::TensorType> LoopCall::output_types(const ops::Tensors&) const {
  std::vector<ops::TensorType> types;
  for (const Ref<graph::Node>& result : loop.body.results) {
    const bool is_carry = types.size() < loop.carries;
    types.push_back({result->dtype, is_carry ? result->shape : stack_shape(loop.length, *result)});
  }
  return types;
}

void LoopCall::run(const ops::Tensors& inputs, const ops::Tensors& outputs) const {
  run_loop(loop, inputs, outputs);
}

ops::Tensors call_loop(OpenLoop open) {
  ops::Tensors outputs;
  std::vector<Binding> carries;
  graph::Nodes results;
  const bool has_steps = open.condition || open.length > 0;
  for (std::size_t i = 0; i < open.results.size(); ++i) {
    const graph::Node& result = *open.results[i];
    const bool is_carry = i < open.carries.size();
    if (!is_carry) check_shape(open.op, stack_shape(open.length, result));
    if (has_steps && result.size > 0) {
      outputs.emplace_back();
      results.push_back(open.results[i]);
      if (is_carry) carries.push_back(open.carries[i]);
    } else if (is_carry) {
      outputs.push_back(tensor::detached(open.carries[i].value));
    } else {
      outputs.push_back(tensor::wrap(
          graph::make_constant(result.device, result.dtype, stack_shape(open.length, result), 0)));
    }
  }
  if (results.empty()) return outputs;
  open.carries = std::move(carries);
  open.results = std::move(results);
  auto [loop, inputs, checks_values] = close(open);
  const ops::Tensors computed = Ref<LoopCall>::make(open.op, std::move(loop), checks_values)
                                    ->apply(inputs, &open.results[0]->device);
  auto next = computed.begin();
  for (Tensor& output : outputs) {
    if (!output.defined()) output = *next++;
  }
  return outputs;
}

}  // namespace frit::loops
