#pragma once

// NumPy's everyday functions. They take their options by position too, in NumPy's order.

#include <optional>

#include "bindings/calls.hpp"

namespace frit::python {

/// An argument that may be `None`.
inline std::optional<Tensor> if_given(const Tensor& x) {
  return x.defined() ? std::optional(x) : std::nullopt;
}

/// Plain floats that are to be compared with integers, such as timestamps, keep their digits.
/// `usual` is the object as it is converted otherwise.
Tensor with_digits_beside(std::string_view op, nb::handle object, const Tensor& usual,
                          const Tensor& other);

void bind_matrices(nb::module_& module);
void bind_running(nb::module_& module);
void bind_stacking(nb::module_& module);
void bind_nan_reductions(nb::module_& module);
void bind_quantiles(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_numerics(nb::module_& module);
void bind_jacobians(nb::module_& module);

}  // namespace frit::python
