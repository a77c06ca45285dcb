#include "frit/stacking.hpp"

#include <nanobind/stl/optional.h>

#include "bindings/everyday/bindings.hpp"
#include "bindings/tensor.hpp"

namespace frit::python {
namespace {

using TensorList = Hinted<"Sequence[_TensorLike] | Tensor">;

auto make_array(TensorLike object, DTypeLike dtype, std::optional<bool> copy, Integer ndmin,
                DeviceLike device) {
  constexpr std::string_view kOp = "array";
  const CreationOptions options = to_options(kOp, dtype, device);
  const Tensor x = (copy == false ? to_shared_tensor : to_tensor)(kOp, object, options);
  const bool is_shared = copy == true && tensor_in(object) != nullptr;
  return wrap(array(is_shared ? snapshot(x) : x, {.ndmin = to_integer(kOp, ndmin)}));
}

}  // namespace

void bind_stacking(nb::module_& module) {
  const auto own_dtype = "dtype"_a = nb::none();
  module.def("array", make_array, "object"_a, own_dtype, nb::kw_only(), "copy"_a.none() = true,
             "ndmin"_a = 0, "device"_a = nb::none(),
             "As `asarray`, but always a new object, and with at least `ndmin` axes.");
  module.def(
      "concatenate",
      [](TensorList tensors, Integer axis, DTypeLike dtype) {
        constexpr std::string_view kOp = "concatenate";
        return wrap(concatenate(to_tensors(kOp, tensors),
                                {to_optional_integer(kOp, axis), to_optional_dtype(kOp, dtype)}));
      },
      nb::arg(), "axis"_a.none() = 0, nb::kw_only(), own_dtype, "NumPy's name for `concat`.");
  const auto bind_stack = [&](const char* name, decltype(&hstack) op, const char* summary) {
    module.def(
        name,
        [name, op](TensorList tensors, DTypeLike dtype) {
          return wrap(op(to_tensors(name, tensors), {to_optional_dtype(name, dtype)}));
        },
        nb::arg(), nb::kw_only(), own_dtype, summary);
  };
  bind_stack("hstack", hstack, "Joins along the second axis, or vectors and numbers end to end.");
  bind_stack("vstack", vstack, "Joins along the first axis. A vector counts as a row.");
  module.def(
      "column_stack",
      [](TensorList tensors) { return wrap(column_stack(to_tensors("column_stack", tensors))); },
      "Joins along the second axis. A vector counts as a column.");
}

}  // namespace frit::python
