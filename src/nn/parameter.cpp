#include "frit/nn/parameter.hpp"

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "internal/index_checks.hpp"
#include "internal/loops.hpp"
#include "internal/mutation.hpp"
#include "nn/shared.hpp"

namespace frit {
namespace {

void check_has_value(const Tensor& value) {
  if (internal::has_value(value)) return;
  fail<ValueError>(
      "set: a parameter or a buffer cannot be given a value under vmap or checkpoint, or in a "
      "loop's body. Return the "
      "value from there, and set it outside.");
}

void check_trainable(const Tensor& value) {
  if (is_floating(value.dtype()) || is_complex(value.dtype())) return;
  fail<TypeError>(
      "Parameter: a tensor of {} cannot be trained. Convert it with astype, or make it a Buffer.",
      value.dtype());
}

void check_settable(const MutableTensor& target, const Tensor& value) {
  if (!target.defined())
    fail<ValueError>("set: this is a handle on nothing. Assign a new one to it.");
  nn::check_shape_of("set", "the value", value, target->shape());
  check_has_value(value);
}

}  // namespace

const Tensor& MutableTensor::operator*() const {
  static const Tensor nothing;
  return defined() ? *contents_ : nothing;
}

void MutableTensor::set(const Tensor& value) const {
  check_settable(*this, value);
  internal::check_parameter_can_take("set", *this, value);
  internal::run_index_checks({value});
  if (const QuantizedTensor* old = contents_->quantized.get()) {
    const Tensor floats = asarray(value, {float32, old->device()});
    return nn::put(*this, nn::quantize_now(floats, old->format()), contents_->dtype());
  }
  nn::put(*this, asarray(value, {contents_->dtype(), contents_->device()}));
}

void internal::check_parameter_can_take(std::string_view op, const MutableTensor& target,
                                        const Tensor& value) {
  if (!target.contents()->is_parameter || !is_in_transform(value)) return;
  fail<ValueError>(
      "{}: a parameter keeps no history, so the transform would lose this value's gradient. Use "
      "backward, pass the value to a function such as nn.linear, or apply stop_gradient to it.",
      op);
}

namespace nn {

void put(const MutableTensor& target, const Tensor& value) {
  detail::Contents& contents = *target.contents();
  if (internal::is_tracing_loop() && contents.defined() && &value != &contents) {
    fail<ValueError>(
        "set: a loop's body is called once, and not at each step, so it cannot change a parameter "
        "or a buffer. Put the value in the carry, and set it after the loop.");
  }
  if (contents.is_lent) {
    fail<ValueError>(
        "functional_call: the model changes one of the given tensors, and that change would be "
        "lost. Leave it out of the dict, or call eval() on the model.");
  }
  static_cast<Tensor&>(contents) =
      contents.is_parameter ? internal::next_leaf(contents, value, contents.requires_grad)
                            : stop_gradient(value);
  contents.quantized = nullptr;
}

void put(const MutableTensor& target, const QuantizedTensor& value, DType dtype) {
  auto blocks = std::make_shared<const QuantizedTensor>(value);  // It may be the target's own.
  const Tensor floats = dequantize(*blocks, dtype);
  Parameter(target.contents()).set_requires_grad(false);
  put(target, floats);
  target.contents()->quantized = std::move(blocks);
}

Tensor values_of(const MutableTensor& source, DType dtype) {
  const QuantizedTensor* blocks = source.contents()->quantized.get();
  return blocks != nullptr ? dequantize(*blocks, dtype) : astype(stop_gradient(source), dtype);
}

QuantizedTensor quantize_now(const Tensor& value, std::string_view format) {
  const QuantizedTensor blocks = frit::quantize(stop_gradient(value), format);
  eval(blocks.bytes());
  return blocks;
}

Parameter::Parameter(const Tensor& value, bool requires_grad)
    : MutableTensor(std::make_shared<detail::Contents>()) {
  contents()->is_parameter = true;
  check_has_value(value);
  internal::check_parameter_can_take("Parameter", *this, value);
  put(*this, value);
  set_requires_grad(requires_grad);
}

Parameter::Parameter(const QuantizedTensor& value, DType dtype)
    : MutableTensor(std::make_shared<detail::Contents>()) {
  contents()->is_parameter = true;
  check_has_value(value.bytes());
  put(*this, value, dtype);
}

void Parameter::set(const QuantizedTensor& value) const {
  check_settable(*this, dequantize(value));
  put(*this, value.to_device((*this)->device()), (*this)->dtype());
}

void Parameter::set_requires_grad(bool requires_grad) const {
  if (!defined() || requires_grad == this->requires_grad()) return;
  if (quantized() != nullptr) {
    fail<TypeError>(
        "Parameter: one that is quantised to {} cannot be trained. Use add_lora, or replace it "
        "with a Parameter of its dequantized values.",
        quantized()->format());
  }
  if (requires_grad) check_trainable(**this);
  contents()->requires_grad = requires_grad;
  put(*this, **this);
}

Buffer::Buffer(const Tensor& value, bool persistent)
    : MutableTensor(std::make_shared<detail::Contents>()) {
  contents()->persistent = persistent;
  check_has_value(value);
  put(*this, value);
}

}  // namespace nn
}  // namespace frit
