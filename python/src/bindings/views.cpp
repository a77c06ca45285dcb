#include "frit/views.hpp"

#include <nanobind/stl/optional.h>

#include "bindings/calls.hpp"

namespace frit::python {
namespace {

auto reshaped(TensorLike x, Integers shape, std::optional<bool> copy) {
  const Tensor view = reshape(*TensorArgument("reshape", x), to_shape("reshape", shape));
  return wrap(copy == true ? snapshot(view) : view);
}

auto reordered(TensorLike object, Integers axes) {
  const TensorArgument x("transpose", object);
  if (axes.object.is_none()) return wrap(reverse_axes(*x));
  return wrap(permute_dims(*x, to_shape("transpose", axes)));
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
  bind_op(
      module, "moveaxis", moveaxis, nb::arg(), "source"_a, "destination"_a,
      "Moves each axis in `source` to its place in `destination`. The others keep their order.");
  bind_op(module, "permute_dims", permute_dims, nb::arg(), "axes"_a,
          "Axis i of the result is axis axes[i] of the tensor.");
  bind_op(module, "broadcast_to", broadcast_to, nb::arg(), "shape"_a,
          "Repeats the tensor along new leading axes and axes of extent 1.");
  bind_op(module, "transpose", transpose, nb::arg(), "a"_a, "b"_a, "Swaps two axes.");
  module.def("transpose", reordered, nb::arg(), "axes"_a = nb::none(),
             "`permute_dims`, as in NumPy. By default it reverses the axes.");
  bind_op(module, "matrix_transpose", matrix_transpose, "Swaps the last two axes.");
  using AlongAxes = Tensor (*)(const Tensor&, const AxisOptions&);
  bind_with_options<Axes>(module, "expand_dims", AlongAxes{expand_dims}, nb::arg(), "axis"_a = 0,
                          "Inserts axes of extent 1 at the given positions of the result.");
  bind_with_options<Axes>(
      module, "squeeze", AlongAxes{squeeze}, nb::arg(), "axis"_a = nb::none(),
      "Drops the given axes, which must have extent 1; by default, all that have.");
  bind_op(module, "narrow", narrow, nb::arg(), "axis"_a, "start"_a, "length"_a,
          "`length` positions along `axis`, from `start`.");
}

}  // namespace frit::python
