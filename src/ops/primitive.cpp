#include "ops/primitive.hpp"

#include "frit/detail/transforms.hpp"
#include "frit/evaluation.hpp"
#include "frit/index.hpp"
#include "internal/blocks.hpp"

namespace frit::ops {
namespace {

Tensors tensors_for(const graph::Nodes& nodes) {
  Tensors tensors;
  for (const Ref<graph::Node>& each : nodes)
    tensors.push_back(tensor::Internals::make(each, nullptr));
  return tensors;
}

graph::Nodes nodes_of(const Tensors& tensors) {
  graph::Nodes nodes;
  for (const Tensor& each : tensors) nodes.push_back(Ref(&tensor::node_of(each)));
  return nodes;
}

/// Evaluates a primitive once for each element of a batch.
void run_for_each(const Ref<const Primitive>& primitive, const std::vector<bool>& is_batched,
                  const Tensors& inputs, const Tensors& outputs) {
  runtime::Device& device = device_of(outputs[0]);
  for (std::int64_t element = 0; element < outputs[0].shape()[0]; ++element) {
    Tensors own = inputs;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (is_batched[i]) own[i] = inputs[i][element];
    }
    const Tensors results = primitive->apply(own, &device);
    eval(results);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::int64_t bytes = tensor::node_of(results[i]).bytes();
      if (bytes == 0) continue;
      runtime::copy(device, address_of(outputs[i]) + element * bytes, device,
                    internal::block_of(results[i]).address, bytes);
    }
  }
}

}  // namespace

Tensors Primitive::apply(const Tensors& inputs, runtime::Device* device) const {
  internal_check(!inputs.empty() || traits.takes_device_memory, "this primitive needs an input");
  Tensors outputs = tensor::wrap_outputs(
      graph::make_primitive(*this, device != nullptr ? *device : device_of(inputs[0]),
                            nodes_of(inputs), output_types(inputs)));
  const tensor::Reasons reasons = tensor::reasons_of(inputs);
  if (reasons.levels == 0 || (outputs.size() == 1 && !is_inexact(outputs[0].dtype())))
    return outputs;
  const Ref<const Primitive> self(this);
  if (outputs.size() > 1) {
    const auto backward = [self](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
      return self->pull_back_all({in, out, cotangents});
    };
    return detail::flat_custom_vjp(
        name(), [&](const Tensors&) { return outputs; }, backward, inputs);
  }
  const auto rule = [self](tensor::AutogradNode& node, std::size_t input, const Tensor& cotangent) {
    return self->pull_back({tensors_of(node.inputs), {node.result()}, {cotangent}}, input);
  };
  tensor::attach_node(outputs[0], reasons, tensor::save_all(inputs), rule, reads());
  return outputs;
}

Tensor Primitive::pull_back(const Backward&, std::size_t) const {
  fail<TypeError>("{}: has no derivative. Apply stop_gradient to its inputs.", name());
}

Tensors Primitive::pull_back_all(const Backward& call) const {
  Tensors gradients(call.inputs.size());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (is_inexact(call.inputs[i].dtype())) gradients[i] = pull_back(call, i);
  }
  return gradients;
}

Tensors Primitive::batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                         runtime::Device& device) const {
  Tensors all, one;
  std::vector<bool> is_batched;
  for (const auto& [input, has_axis] : inputs) {
    all.push_back(input);
    one.push_back(has_axis ? input[0] : input);
    is_batched.push_back(has_axis);
  }
  std::vector<TensorType> outputs = output_types(one);
  for (TensorType& each : outputs) each.shape = replace_axes(each.shape, 0, 0, {count});
  const graph::PrimitiveTraits own{
      .is_launch = false, .checks_values = traits.checks_values, .takes_device_memory = true};
  const auto code = std::bind_front(run_for_each, Ref(this), is_batched);
  return Ref<OpaqueCall>::make(name(), outputs, own, code)->apply(all, &device);
}

void Primitive::run(const Tensors&, const Tensors&) const {
  internal_error("this primitive has no portable implementation");
}

graph::Primitive::Choice Primitive::choose(const graph::Nodes& inputs,
                                           bool is_channels_last) const {
  const Tensors tracers = tensors_for(inputs);
  if (auto implementation = find_implementation(tracers)) return {implementation, {}};
  Tensors outputs = is_channels_last ? decompose_channels_last(tracers) : decompose(tracers);
  if (outputs.empty() && !traits.takes_device_memory && !device_of(tracers[0]).is_host()) {
    Tensors on_host;
    for (const Tensor& each : tracers) on_host.push_back(each.to_device("cpu"));
    for (const Tensor& each : apply(on_host))
      outputs.push_back(each.to_device(tracers[0].device()));
  }
  return {std::nullopt, nodes_of(outputs)};
}

void Primitive::execute(const graph::Nodes& inputs, const graph::Nodes& outputs) const {
  run(tensors_for(inputs), tensors_for(outputs));
}

}  // namespace frit::ops
