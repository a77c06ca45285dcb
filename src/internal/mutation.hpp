#pragma once

// For what gives an object a new value, or lets others see its memory: parameters, Python's
// assignments and exports.

#include <cstdint>
#include <optional>
#include <string_view>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {
class MutableTensor;
}

namespace frit::internal {

/// The value as a leaf that has the gradient of `former`, or one of its own if that is no leaf.
Tensor next_leaf(const Tensor& former, const Tensor& value, bool is_tracked);

/// What the gradient of a parameter or of a result of `track` is kept under.
std::optional<std::uint64_t> key_of_leaf(const Tensor& x);

/// What an object holds once an assignment has made `value` of `former`. Within `no_grad` that is
/// not recorded, so the object keeps the history that it had, and a leaf stays one.
Tensor in_place_of(const Tensor& former, Tensor value);

/// The result of an op that has nothing to do. Within `no_grad` it has no history, like any other,
/// or a copy of a parameter would pass for the parameter itself.
Tensor unchanged(const Tensor& x);

/// Whether the source is no higher than the target in the order bool, integer, float, complex.
bool kind_fits(DType source, DType target);

/// False for a tensor that comes from an argument of a function under `vmap` or `checkpoint`.
bool has_value(const Tensor& x);

/// Whether its value is in memory, and not pending.
bool is_computed(const Tensor& x);

/// Whether a gradient could flow back through it.
bool is_tracked(const Tensor& x);

/// Whether `grad`, `vjp` or `jvp` is differentiating it.
bool is_in_transform(const Tensor& x);

/// Whether this thread is in the function of a user's kernel.
bool is_tracing_kernel();

/// Whether it is a view, a selection or a second handle of a value that another handle has.
bool is_part_of_another(const Tensor& x);

/// Throws `ValueError` if the target is a parameter, and a transform is differentiating the value.
void check_parameter_can_take(std::string_view op, const MutableTensor& target,
                              const Tensor& value);

/// Throws `BufferError` for a tensor that is being differentiated.
void check_exportable(std::string_view op, const Tensor& x);

}  // namespace frit::internal
#pragma GCC visibility pop
