#include <array>
#include <string_view>

#include "bindings/calls.hpp"
#include "frit/linalg.hpp"

namespace frit::python {
namespace {

PairedAxes to_paired_axes(std::string_view op, nb::handle object) {
  if (!is_sequence(object)) return to_integer(op, object);
  const nb::tuple lists(object);
  if (lists.size() != 2) {
    fail<ValueError>("{}: axes must be a number, or a list for each of the two tensors, not {}.",
                     op, nb::repr(object).c_str());
  }
  return {to_shape(op, lists[0]), to_shape(op, lists[1])};
}

auto contract_axes(TensorLike a, TensorLike b, Hinted<"SupportsIndex | Sequence[_Integers]"> axes) {
  constexpr std::string_view kOp = "tensordot";
  const std::array both{a.object, b.object};
  return wrap(tensordot(*TensorArgument(kOp, a, both), *TensorArgument(kOp, b, both),
                        {.axes = to_paired_axes(kOp, axes)}));
}

Tensor contract_vectors(const Tensor& a, const Tensor& b, std::int64_t axis) {
  return vecdot(a, b, {axis});
}

auto contract_labels(Hinted<"str"> subscripts, const nb::args& operands) {
  constexpr std::string_view kOp = "einsum";
  if (!PyUnicode_Check(subscripts.object.ptr())) {
    fail<TypeError>(
        "{}: expected subscripts such as \"ij,jk->ik\" first, but got an object of type {}.", kOp,
        class_of(subscripts));
  }
  return wrap(einsum(to_text(subscripts), to_tensors(kOp, operands)));
}

}  // namespace

void bind_contractions(nb::module_& module) {
  module.def(
      "tensordot", contract_axes, nb::arg(), nb::arg(), "axes"_a = 2,
      "Sums products over the last `axes` axes of the first tensor and the first of the second,\n"
      "or over those in a pair of lists.");
  bind_call(module, "vecdot", "vecdot", contract_vectors, nb::arg(), nb::arg(), "axis"_a = -1,
            "The sum of conj(a) * b along an axis of each. The other axes broadcast.");
  module.def(
      "einsum", contract_labels,
      nb::sig("def einsum(subscripts: str, /, *operands: _TensorLike) -> Tensor"),
      "Sums of products in NumPy's notation: \"ij,jk->ik\" is a matrix product, and \"...ii\" a\n"
      "trace. Operands are multiplied two at a time, the cheapest pair first.");
}

}  // namespace frit::python
