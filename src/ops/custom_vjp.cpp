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

[[noreturn]] void refuse_closure(std::string_view name) {
  fail<ValueError>(
      "{}: the forward uses a tracked tensor that is none of its inputs, so the backward "
      "cannot give its gradient. Pass it as an input, or apply stop_gradient to it.",
      name);
}

/// For an output that comes from a loop's carry past the inputs. Whether that carry is being
/// differentiated is known only in the backward pass, which then reaches this tensor's rule.
Tensor guard_for(std::string_view name, const Tensor& output) {
  return tensor::recorded(
      tensor::detached(output), {&output},
      [own = std::string(name)](auto&, std::size_t, auto&) -> Tensor { refuse_closure(own); });
}

class CustomRule final : public tensor::JointRule {
 public:
  CustomRule(std::string name, detail::FlatBackward backward, const Tensors& inputs,
             const Tensors& outputs, const Tensors& guards)
      : name_(std::move(name)),
        backward_(std::move(backward)),
        inputs_(tensor::save_all(inputs)),
        outputs_(tensor::save_all(outputs)),
        guards_(tensor::save_all(guards)) {}

  /// The outputs, with new autograd nodes. Storing those in the rule would make a reference cycle.
  Tensors recorded_outputs() const {
    Tensors inputs = tensors_of(inputs_);
    for (const Saved& guard : guards_) inputs.push_back(guard.tensor());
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
    for (const Saved& guard : guards_) {
      if (range.includes(guard.history()))
        terms.push_back({guard.history(), zeros_like(guard.tensor())});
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
  std::vector<Saved> inputs_, outputs_, guards_;
};

}  // namespace

Tensors detail::flat_custom_vjp(std::string_view name, const FlatFunction& forward,
                                const FlatBackward& backward, const Tensors& inputs) {
  Tensors constants;
  for (const Tensor& input : inputs) constants.push_back(tensor::detached(input));
  Tensors outputs = forward(constants);
  if (tensor::reasons_of(inputs).levels == 0) return outputs;
  Tensors guards;
  for (Tensor& output : outputs) {
    const tensor::Levels levels = tensor::reasons_of(output).levels;
    if ((levels & ~tensor::kLoopLevel) != 0) refuse_closure(name);
    if (levels != 0) guards.push_back(guard_for(name, output));
    output = tensor::detached(output);
  }
  return Ref<CustomRule>::make(std::string(name), backward, inputs, outputs, guards)
      ->recorded_outputs();
}

}  // namespace frit
