#pragma once

#include <optional>

#include "bindings/calls.hpp"
#include "frit/quantized.hpp"

namespace frit::python {

/// Null unless the object is a `QuantizedTensor`.
inline const QuantizedTensor* quantized_in(nb::handle object) {
  const bool is_one = nb::isinstance<QuantizedTensor>(object) && nb::inst_ready(object);
  return is_one ? nb::inst_ptr<QuantizedTensor>(object) : nullptr;
}

/// The same, or the blocks of a quantised parameter.
inline const QuantizedTensor* blocks_in(nb::handle object) {
  if (Py_TYPE(object.ptr()) != parameter_class) return quantized_in(object);
  return nb::inst_ptr<frit::detail::Contents>(object)->quantized.get();
}

/// For an op that was given one in place of a tensor.
[[noreturn]] inline void refuse_quantized(std::string_view op) {
  fail<TypeError>(
      "{}: only nn.linear and nn.embedding take a quantised tensor as it is. Call dequantize on it "
      "first.",
      op);
}

/// The name of a format, which must be a `str`.
std::string to_format(std::string_view op, nb::handle object);

/// A tensor argument that may be quantised, or a parameter that may be. It has one of the three.
struct Weight {
  Tensor plain;
  std::optional<QuantizedTensor> quantized;
  nn::Parameter parameter;
};

Hinted<"_TensorLike | frit.QuantizedTensor"> hint_of(Weight*);

inline void from_python(Call& call, nb::handle given, Weight& value) {
  if (const QuantizedTensor* quantized = quantized_in(given)) {
    value.quantized = *quantized;
  } else if (Py_TYPE(given.ptr()) == parameter_class) {
    value.parameter =
        nn::Parameter(nb::inst_ptr<frit::detail::Contents>(given)->shared_from_this());
  } else {
    from_python(call, given, value.plain);
  }
}

}  // namespace frit::python
