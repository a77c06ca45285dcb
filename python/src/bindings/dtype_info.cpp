#include "frit/dtype_info.hpp"

#include <nanobind/stl/vector.h>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

using DTypeOrTensor = Hinted<"_DTypeLike | Tensor">;

DType dtype_in(std::string_view op, nb::handle object) {
  const Tensor* x = tensor_in(object);
  return x != nullptr ? x->dtype() : to_dtype(op, object);
}

bool is_of_kind(DType dtype, nb::handle kind) {
  if (PyUnicode_Check(kind.ptr())) return isdtype(dtype, to_text(kind));
  return dtype == to_dtype("isdtype", kind);
}

bool is_of_any_kind(DTypeLike object,
                    Hinted<"_DTypeLike | str | tuple[_DTypeLike | str, ...]"> kinds) {
  const DType dtype = to_dtype("isdtype", object);
  if (!PyTuple_Check(kinds.object.ptr())) return is_of_kind(dtype, kinds);
  bool found = false;
  for (const nb::handle kind : kinds.object) found |= is_of_kind(dtype, kind);
  return found;
}

bool casts(DTypeOrTensor from, DTypeLike to) {
  const DType target = to_dtype("can_cast", to);
  const Tensor* x = tensor_in(from);
  return can_cast(dtype_in("can_cast", from), target) &&
         (x == nullptr || std::ranges::count(dtypes_on(x->device()), target) > 0);
}

void bind_limits(nb::module_& module) {
  nb::class_<FloatInfo>(module, "FloatInfo", nb::is_final(), "What `finfo` gives.")
      .def_ro("bits", &FloatInfo::bits, "The size of an element, or of a complex one's part.")
      .def_ro("eps", &FloatInfo::eps, "The distance from 1 to the next number.")
      .def_ro("max", &FloatInfo::max, "The greatest finite number.")
      .def_ro("min", &FloatInfo::min, "The least finite number.")
      .def_ro("smallest_normal", &FloatInfo::smallest_normal,
              "The least positive number with all its digits.")
      .def_ro("tiny", &FloatInfo::smallest_normal, "NumPy's other name for `smallest_normal`.")
      .def_ro("dtype", &FloatInfo::dtype, "The real dtype that all this is about.")
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "FloatInfo(eps={0.eps}, max={0.max}, smallest_normal={0.smallest_normal}, "
                   "dtype={0.dtype})")
            .format(self);
      });
  nb::class_<IntegerInfo>(module, "IntegerInfo", nb::is_final(), "What `iinfo` gives.")
      .def_ro("bits", &IntegerInfo::bits, "The size of an element.")
      .def_ro("max", &IntegerInfo::max, "The greatest number.")
      .def_ro("min", &IntegerInfo::min, "The least number.")
      .def_ro("dtype", &IntegerInfo::dtype, "The dtype that all this is about.")
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      .def("__repr__", [](nb::handle self) {
        return nb::str("IntegerInfo(min={0.min}, max={0.max}, dtype={0.dtype})").format(self);
      });
  module.def(
      "finfo", [](DTypeOrTensor type) { return finfo(dtype_in("finfo", type)); },
      "The limits of a floating-point dtype, or of a complex dtype's parts.");
  module.def(
      "iinfo", [](DTypeOrTensor type) { return iinfo(dtype_in("iinfo", type)); },
      "The limits of an integer dtype.");
}

}  // namespace

void bind_dtype_info(nb::module_& module) {
  bind_limits(module);
  module.def(
      "isdtype", is_of_any_kind, "dtype"_a, "kind"_a,
      "Whether the dtype is the one given, or of a kind: 'bool', 'signed integer', 'unsigned\n"
      "integer', 'integral', 'real floating', 'complex floating' or 'numeric'. A tuple stands\n"
      "for any of its items. The half types are real floating.");
  module.def("can_cast", casts,
             "Whether the first dtype is promoted to the second, and loses nothing by that.");
  module.def("_dtypes_on",
             [](DeviceLike device) { return dtypes_on(to_device("dtypes", device)); });
  module.attr("_max_rank") = kMaxRank;
}

}  // namespace frit::python
