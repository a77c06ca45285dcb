#include <unordered_map>
#include <vector>

#include "autodiff/batching.hpp"
#include "frit/evaluation.hpp"
#include "frit/index.hpp"
#include "graph/walk.hpp"
#include "internal/blocks.hpp"
#include "loops/loop.hpp"

namespace frit::loops {
namespace {

using ops::MaybeBatched;
using ops::Tensors;

Tensors call_body(const Body& body, const Tensors& arguments) {
  std::vector<graph::Node*> order;
  {
    graph::Walk walk;
    const std::lock_guard lock(graph::graph_mutex());
    for (const Ref<graph::Node>& result : body.results) walk.add(*result);
    for (const graph::Visit& visit : walk) order.push_back(visit.node);
  }
  std::unordered_map<const graph::Node*, Tensor> values;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    values[body.parameters[i].get()] = arguments[i];
  for (graph::Node* node : order) {
    std::vector<MaybeBatched> inputs;
    for (const Ref<graph::Node>& input : node->operands()) inputs.push_back({values[input.get()]});
    if (node->kind() == graph::Kind::kPrimitive) {
      const auto outputs = autodiff::redo_primitive(*node, inputs, 1);
      for (std::size_t i = 0; i < outputs.size(); ++i)
        values[node->destinations()[i].get()] = outputs[i].tensor;
    } else if (inputs.empty()) {
      values.try_emplace(node, tensor::Internals::make(Ref(node), nullptr));
    } else {
      values[node] = autodiff::redo(*node, inputs, 1).tensor;
    }
  }
  Tensors results;
  for (const Ref<graph::Node>& result : body.results) results.push_back(values[result.get()]);
  values.clear();
  eval(results);
  return results;
}

void copy_slice(const Tensor& to, std::int64_t index, const Tensor& slice) {
  const std::int64_t bytes = tensor::node_of(slice).bytes();
  runtime::copy(ops::device_of(to), ops::address_of(to) + index * bytes, ops::device_of(slice),
                internal::block_of(slice).address, bytes);
}

}  // namespace

void run_loop(const Loop& loop, const Tensors& inputs, const Tensors& outputs) {
  Tensors arguments = inputs;
  const auto goes_on = [&](std::int64_t step) {
    return loop.condition ? call_body(*loop.condition, arguments)[0].item<bool>()
                          : step < loop.length;
  };
  for (std::int64_t step = 0; goes_on(step); ++step) {
    const std::int64_t index = loop.reverse ? loop.length - 1 - step : step;
    for (std::size_t i = loop.carries; i < loop.carries + loop.scanned; ++i)
      arguments[i] = inputs[i][index];
    const Tensors results = call_body(loop.body, arguments);
    for (std::size_t i = 0; i < loop.carries; ++i) arguments[i] = results[i];
    for (std::size_t i = loop.carries; i < results.size(); ++i)
      copy_slice(outputs[i], index, results[i]);
  }
  for (std::size_t i = 0; i < loop.carries; ++i) copy_slice(outputs[i], 0, arguments[i]);
}

}  // namespace frit::loops
