// The functions that read and write at given positions, and those that join tensors.

#include "frit/indexing.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "conversion/arguments.hpp"
#include "frit/joining.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

using TensorSequence = Hinted<"Sequence[_TensorLike]">;

/// The first of an op's operands, on the device of the first tensor among them.
Tensor first_operand(std::string_view op, TensorLike x, auto... others) {
  return to_tensor(op, x, {.device = device_among(std::array{x.object, others.object...})});
}

bool holds_floats(std::string_view op, nb::handle object) {
  if (is_plain_number(object)) return PyLong_Check(object.ptr()) == 0;
  if (!is_list_or_tuple(object)) return is_inexact((*TensorArgument(op, object, host())).dtype());
  return std::ranges::any_of(std::span(PySequence_Fast_ITEMS(object.ptr()), nb::len(object)),
                             [op](PyObject* item) { return holds_floats(op, item); });
}

/// Values to write into `x`, or to add to it. Terms to add to a half type keep float32's precision,
/// and floats are refused for an integer `x`.
Tensor source_beside(std::string_view op, TensorLike source, const Tensor& x, bool adds = false) {
  if (tensor_in(source) != nullptr) return to_source(op, source, x);
  if (adds && is_inexact(x.dtype()))
    return to_tensor(op, source, {result_type(x.dtype(), float32), x.device()});
  Tensor converted = to_source(op, source, x);
  if (is_inexact(x.dtype()) || converted.size() == 0 || !holds_floats(op, source)) return converted;
  fail<TypeError>("{}: a source of floats does not fit a tensor of {}. Convert one with astype.",
                  op, x.dtype());
}

void bind_read(nb::module_& module, const char* name,
               Tensor (*read)(const Tensor&, const Tensor&, const IndexOptions&),
               const char* summary) {
  module.def(
      name,
      [name, read](TensorLike object, TensorLike index, Integer axis) {
        const Tensor x = first_operand(name, object, index);
        return wrap(read(x, to_indices(name, index, x.device()), {.axis = to_integer(name, axis)}));
      },
      nb::arg(), "index"_a, "axis"_a = 0, summary);
}

void bind_write(nb::module_& module, const char* name,
                Tensor (*write)(const Tensor&, const Tensor&, const Tensor&, const IndexOptions&),
                const char* summary) {
  module.def(
      name,
      [name, write](TensorLike object, TensorLike index, TensorLike source, Integer axis) {
        const Tensor x = first_operand(name, object, index, source);
        return wrap(write(x, to_indices(name, index, x.device()),
                          source_beside(name, source, x, write != scatter),
                          {.axis = to_integer(name, axis)}));
      },
      nb::arg(), "index"_a, "src"_a, "axis"_a = 0, summary);
}

auto take_slices(TensorLike object, TensorLike indices, Integer axis) {
  constexpr std::string_view kOp = "take";
  const Tensor x = first_operand(kOp, object, indices);
  return wrap(
      take(x, to_indices(kOp, indices, x.device()), {.axis = to_optional_integer(kOp, axis)}));
}

auto take_along(TensorLike object, TensorLike indices, Integer axis) {
  constexpr std::string_view kOp = "take_along_axis";
  const Tensor x = first_operand(kOp, object, indices);
  return wrap(
      take_along_axis(x, to_indices(kOp, indices, x.device()), {.axis = to_integer(kOp, axis)}));
}

auto replace_slice(TensorLike object, TensorLike source, Integer axis, Integer start) {
  constexpr std::string_view kOp = "slice_scatter";
  const Tensor x = first_operand(kOp, object, source);
  return wrap(slice_scatter(x, source_beside(kOp, source, x),
                            {.axis = to_integer(kOp, axis), .start = to_integer(kOp, start)}));
}

auto find_nonzero(TensorLike object) {
  const Tensor x = to_tensor("nonzero", object);
  return to_tuple(without_gil([&] { return nonzero(x); }));
}

auto concatenated(TensorSequence tensors, Integer axis) {
  return wrap(concat(to_tensors("concat", tensors), {.axis = to_optional_integer("concat", axis)}));
}

auto stacked(TensorSequence tensors, Integer axis) {
  return wrap(stack(to_tensors("stack", tensors), {.axis = to_integer("stack", axis)}));
}

}  // namespace

void bind_indexing(nb::module_& module) {
  module.def("take", take_slices, nb::arg(), nb::arg(), "axis"_a = nb::none(),
             "The slices that the indices name, whose axes take the place of the one indexed.\n"
             "Without an axis, the tensor is flattened first.");
  module.def("take_along_axis", take_along, nb::arg(), nb::arg(), "axis"_a = -1,
             "As `gather`, but the other axes broadcast.");
  bind_read(module, "gather", gather,
            "result[i, j] = x[index[i, j], j], and likewise along other axes.");
  bind_read(module, "index_select", index_select, "The slices that an index with one axis names.");
  bind_write(module, "scatter", scatter,
             "A copy of x after x[index[i, j], j] = src[i, j], and likewise along other axes. Of\n"
             "repeated indices the last wins.");
  bind_write(module, "scatter_add", scatter_add,
             "As `scatter`, with +=. Repeated indices add in their order.");
  bind_write(
      module, "index_add", index_add,
      "A copy of x after x[index[i]] += src[i] for each i in turn, and likewise along other\n"
      "axes.");
  module.def("slice_scatter", replace_slice, nb::arg(), "src"_a, "axis"_a = 0, "start"_a = 0,
             "A copy with `src` in place of as many positions along the axis, from `start` on.");
  module.def("nonzero", find_nonzero,
             "For each axis, the indices of the elements that are not zero, in row-major order.\n"
             "This evaluates the tensor.");
  module.def(
      "concat", concatenated, nb::arg(), "axis"_a.none() = 0,
      "The tensors one after the other along an axis. With `axis=None` they are flattened first.");
  module.def("stack", stacked, nb::arg(), "axis"_a = 0,
             "Tensors of one shape, side by side along a new axis.");
}

}  // namespace frit::python
