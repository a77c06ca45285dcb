#include "frit/views.hpp"

#include <nanobind/stl/optional.h>

#include "bindings/tensor.hpp"
#include "conversion/arguments.hpp"
#include "conversion/errors.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

/// Binds a view that takes one list of integers.
void bind_view(nb::module_& module, const char* name, Tensor (*view)(const Tensor&, const Shape&),
               const char* parameter, const char* summary) {
  module.def(
      name,
      [name, view](TensorLike x, Integers list) {
        return wrap(view(*TensorArgument(name, x), to_shape(name, list)));
      },
      nb::arg(), nb::arg(parameter), summary);
}

auto reshaped(TensorLike x, Integers shape, std::optional<bool> copy) {
  const Tensor view = reshape(*TensorArgument("reshape", x), to_shape("reshape", shape));
  return wrap(copy == true ? snapshot(view) : view);
}

Returned<"tuple[int, ...]"> common_shape(const nb::args& objects) {
  std::vector<Shape> shapes;
  for (const nb::handle each : objects) shapes.push_back(to_shape("broadcast_shapes", each));
  return {shape_tuple(broadcast_shapes(shapes))};
}

auto grid_of(const nb::args& objects, Hinted<"Literal['xy', 'ij']"> indexing) {
  constexpr std::string_view kOp = "meshgrid";
  const auto chosen =
      choose<Indexing>(kOp, "indexing", indexing, {{"xy", Indexing::kXy}, {"ij", Indexing::kIj}});
  return to_tuple(meshgrid(to_tensors(kOp, objects), {chosen}));
}

void bind_broadcasting(nb::module_& module) {
  module.def("broadcast_shapes", common_shape,
             nb::sig("def broadcast_shapes(*shapes: _Integers) -> tuple[int, ...]"),
             "The shape that all these broadcast to.");
  module.def(
      "broadcast_arrays",
      [](const nb::args& objects) {
        return to_tuple(broadcast_arrays(to_tensors("broadcast_arrays", objects)));
      },
      nb::sig("def broadcast_arrays(*arrays: _TensorLike) -> tuple[Tensor, ...]"),
      "Each tensor, broadcast to the shape of all.");
  module.def("meshgrid", grid_of, "arrays"_a, "indexing"_a = "xy",
             nb::sig("def meshgrid(*arrays: _TensorLike, indexing: Literal['xy', 'ij'] = 'xy') -> "
                     "tuple[Tensor, ...]"),
             "From tensors with one axis each, the coordinates of all points of their grid. With\n"
             "'xy' the first runs along the columns, and with 'ij' down the rows.");
}

}  // namespace

void bind_views(nb::module_& module) {
  bind_broadcasting(module);
  module.def(
      "reshape", reshaped, nb::arg(), "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
      "The elements in row-major order under a new shape. One extent may be -1. It is a view,\n"
      "unless `copy` is True.");
  module.def(
      "moveaxis",
      [](TensorLike x, Integers source, Integers destination) {
        constexpr std::string_view kOp = "moveaxis";
        return wrap(
            moveaxis(*TensorArgument(kOp, x), to_shape(kOp, source), to_shape(kOp, destination)));
      },
      nb::arg(), "source"_a, "destination"_a,
      "Moves each axis in `source` to its place in `destination`. The others keep their order.");
  bind_view(module, "permute_dims", permute_dims, "axes",
            "Axis i of the result is axis axes[i] of the tensor.");
  bind_view(module, "broadcast_to", broadcast_to, "shape",
            "Repeats the tensor along new leading axes and axes of extent 1.");
  module.def(
      "transpose",
      [](TensorLike x, Integer a, Integer b) {
        constexpr std::string_view kOp = "transpose";
        return wrap(transpose(*TensorArgument(kOp, x), to_integer(kOp, a), to_integer(kOp, b)));
      },
      nb::arg(), "a"_a, "b"_a, "Swaps two axes.");
  module.def(
      "matrix_transpose",
      [](TensorLike x) { return wrap(matrix_transpose(*TensorArgument("matrix_transpose", x))); },
      "Swaps the last two axes.");
  module.def(
      "expand_dims",
      [](TensorLike x, Integers axis) {
        constexpr std::string_view kOp = "expand_dims";
        return wrap(expand_dims(*TensorArgument(kOp, x), {.axis = to_shape(kOp, axis)}));
      },
      nb::arg(), "axis"_a = 0, "Inserts axes of extent 1 at the given positions of the result.");
  module.def(
      "squeeze",
      [](TensorLike x, Integers axis) {
        return wrap(squeeze(*TensorArgument("squeeze", x), {.axis = to_axes("squeeze", axis)}));
      },
      nb::arg(), "axis"_a = nb::none(),
      "Drops the given axes, which must have extent 1; by default, all that have.");
  module.def(
      "narrow",
      [](TensorLike x, Integer axis, Integer start, Integer length) {
        constexpr std::string_view kOp = "narrow";
        return wrap(narrow(*TensorArgument(kOp, x), to_integer(kOp, axis), to_integer(kOp, start),
                           to_integer(kOp, length)));
      },
      nb::arg(), "axis"_a, "start"_a, "length"_a, "`length` positions along `axis`, from `start`.");
}

}  // namespace frit::python
