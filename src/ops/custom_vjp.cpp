// A call whose gradient the user gives. It is one joint autograd node; its inside is not recorded.

#include <algorithm>

#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using detail::Tensors;
using tensor::Saved;

class CustomRule final : public tensor::JointRule {
 public:
  CustomRule(std::string name, detail::FlatBackward backward, const Tensors& inputs,
             const Tensors& outputs)
      : name_(std::move(name)),
        backward_(std::move(backward)),
        inputs_(tensor::save_all(inputs)),
        outputs_(tensor::save_all(outputs)) {}

  /// The outputs, with new autograd nodes. Storing those in the rule would make a reference cycle.
  Tensors recorded_outputs() const {
    const Tensors inputs = tensors_of(inputs_);
    const tensor::Reasons reasons = tensor::reasons_of(inputs);
    Tensors outputs = tensors_of(outputs_);
    std::vector<tensor::Reasons> each;
    for (const Tensor& output : outputs)
      each.push_back(is_inexact(output.dtype()) ? reasons : tensor::Reasons{});
    if (std::ranges::any_of(each, &tensor::Reasons::levels))
      tensor::attach_joint_nodes(outputs, each, tensor::save_all(inputs),
                                 Ref<const JointRule>(this));
    return outputs;
  }

  std::vector<tensor::Contribution> pull_back(const tensor::TapeRange& range,
                                              const Tensors& given) const override {
    const Tensors outputs = recorded_outputs();
    Tensors cotangents = given;
    cotangents.resize(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!cotangents[i].defined()) cotangents[i] = zeros_like(outputs[i]);
    }
    const Tensors gradients = backward_(tensors_of(inputs_), outputs, cotangents);
    if (gradients.size() != inputs_.size()) {
      fail<ValueError>("{}: the backward gave {} gradients for {} inputs. Give one for each.",
                       name_, gradients.size(), inputs_.size());
    }
    std::vector<tensor::Contribution> terms;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (gradients[i].defined() && range.includes(inputs_[i].history()))
        terms.push_back({inputs_[i].history(), fitted(gradients[i], i)});
    }
    return terms;
  }

 private:
  Tensor fitted(const Tensor& gradient, std::size_t number) const {
    const Saved& input = inputs_[number];
    if (try_to_broadcast(input.shape(), gradient.shape()) != gradient.shape()) {
      fail<ValueError>(
          "{}: the backward gave a gradient of shape {} for input {}, whose shape is {}.", name_,
          gradient.shape(), number, input.shape());
    }
    ops::check_same_device(name_, input.tensor(), gradient);
    return ops::as_cotangent_of(ops::sum_to_shape(gradient, input.shape()), input.dtype());
  }

  std::string name_;
  detail::FlatBackward backward_;
  std::vector<Saved> inputs_, outputs_;
};

}  // namespace

Tensors detail::flat_custom_vjp(std::string_view name, const FlatFunction& forward,
                                const FlatBackward& backward, const Tensors& inputs) {
  Tensors constants;
  for (const Tensor& input : inputs) constants.push_back(tensor::detached(input));
  Tensors outputs = forward(constants);
  if (tensor::reasons_of(inputs).levels == 0) return outputs;
  for (Tensor& output : outputs) {
    if (tensor::reasons_of(output).levels != 0) {
      fail<ValueError>(
          "{}: the forward uses a tracked tensor that is none of its inputs, so the backward "
          "cannot give its gradient. Pass it as an input, or apply stop_gradient to it.",
          name);
    }
    output = tensor::detached(output);
  }
  return Ref<CustomRule>::make(std::string(name), backward, inputs, outputs)->recorded_outputs();
}

}  // namespace frit
