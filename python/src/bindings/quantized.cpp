#include "bindings/quantized.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "internal/mutation.hpp"

namespace frit::python {
namespace {

using FormatName = Hinted<"str">;

/// Python's handles can be assigned to, so each caller gets one of its own.
auto bytes_of(const QuantizedTensor& q) { return wrap(internal::unchanged(q.bytes())); }

void bind_quantized_class(nb::module_& module) {
  nb::class_<QuantizedTensor> type(
      module, "QuantizedTensor", nb::is_final(),
      "Bytes and their format, which stand for an array of floats. It never changes.");
  // NumPy would otherwise make an array of one object.
  for (const char* name : {"__array__", "__matmul__", "__rmatmul__"}) {
    type.def(name, [](const QuantizedTensor&, const nb::args&, const nb::kwargs&) {
      refuse_quantized("QuantizedTensor");
    });
  }
  type.def(
          "__init__",
          [](QuantizedTensor* self, TensorLike bytes, FormatName format) {
            constexpr std::string_view kOp = "QuantizedTensor";
            new (self) QuantizedTensor(to_tensor(kOp, bytes), to_format(kOp, format));
          },
          "bytes"_a, "format"_a,
          "The bytes are uint8, and their last axis holds one row's blocks as GGUF has them.")
      .def_prop_ro(
          "shape", [](const QuantizedTensor& q) -> Returned<"tuple[int, ...]"> {
            return {shape_tuple(q.shape())};
          },
          "That of the floats.")
      .def_prop_ro("ndim", &QuantizedTensor::ndim, "The number of axes.")
      .def_prop_ro("format", &QuantizedTensor::format, "The format's name, such as 'q4_0'.")
      .def_prop_ro("bytes", bytes_of, "The blocks, as the constructor takes them.")
      .def_prop_ro("nbytes", &QuantizedTensor::nbytes, "The memory that they take.")
      .def_prop_ro("device", &QuantizedTensor::device, "Where they are.")
      .def(
          "to_device",
          [](const QuantizedTensor& q, DeviceLike device) {
            return q.to_device(to_device("to_device", device));
          },
          nb::arg(), "The same bytes on that device.")
      .def(
          "__reduce__",
          [](const QuantizedTensor& q) {
            return nb::make_tuple(nb::type<QuantizedTensor>(),
                                  nb::make_tuple(bytes_of(q), q.format()));
          },
          nb::sig("def __reduce__(self) -> tuple[Any, ...]"))
      .def("__repr__", [](const QuantizedTensor& q) { return repr(q); });
}

}  // namespace

std::string to_format(std::string_view op, nb::handle object) {
  if (PyUnicode_Check(object.ptr())) return to_text(object);
  fail<TypeError>("{}: expected a format's name, such as 'q4_0', but got an object of type {}.", op,
                  class_of(object));
}

void bind_quantized(nb::module_& module) {
  bind_quantized_class(module);
  module.def(
      "quantize",
      [](TensorLike x, FormatName format) {
        return quantize(*TensorArgument("quantize", x), to_format("quantize", format));
      },
      nb::arg(), "format"_a,
      "Rounds floats to a format such as 'q4_0', whose block size must divide the last axis.");
  module.def(
      "dequantize",
      [](Hinted<"QuantizedTensor | Tensor"> q, DTypeLike dtype) {
        const QuantizedTensor* const own = blocks_in(q);
        if (own == nullptr) {
          fail<TypeError>("dequantize: expected a QuantizedTensor, but got an object of type {}.",
                          class_of(q));
        }
        return wrap(dequantize(*own, to_dtype("dequantize", dtype)));
      },
      nb::arg(), "dtype"_a.sig("float32") = float32,
      "The floats that a QuantizedTensor stands for. A matmul with the result, or with its\n"
      "transpose, decodes the blocks as it goes, and never writes all the floats out.");
}

}  // namespace frit::python
