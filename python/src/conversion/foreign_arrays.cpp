#include "conversion/foreign_arrays.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "conversion/errors.hpp"
#include "frit/memory.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// Elements as the buffer protocol describes them, which is more freely than `Memory` can.
struct ForeignArray {
  const std::byte* data = nullptr;
  DType dtype = float32;
  Shape shape{};
  Strides byte_strides{};
  bool swapped = false;
  std::shared_ptr<const void> owner{};
};

/// The bytes in a real number, or in each part of a complex one.
std::int64_t part_size(DType dtype) {
  return static_cast<std::int64_t>(size_of(dtype)) / (is_complex(dtype) ? 2 : 1);
}

[[noreturn]] void fail_on_dtype(std::string_view op, std::string_view name) {
  fail<TypeError>(
      "{}: frit has no dtype for {}. Convert the array to one that it has, such as float32, first.",
      op, name);
}

/// The dtype for a kind, such as "uint", and a width.
DType find_dtype(std::string_view op, std::string_view kind, std::int64_t bits) {
  const std::string name = std::string(kind) + (kind == "bool" ? "" : std::to_string(bits));
  for (const DType dtype : all_dtypes()) {
    if (name_of(dtype) == name && std::cmp_equal(8 * size_of(dtype), bits)) return dtype;
  }
  fail_on_dtype(op, name);
}

/// The object's own name for its dtype, where a protocol has none that frit knows.
std::string own_dtype_name(nb::handle object) {
  return nb::hasattr(object, "dtype") ? nb::str(nb::handle(nb::getattr(object, "dtype"))).c_str()
                                      : std::string("the elements of this ") + class_of(object);
}

/// The kind for a code of the `struct` module.
std::optional<std::string_view> kind_of(std::string_view code) {
  const auto among = [code](std::string_view codes) {
    return code.size() == 1 && codes.find(code) != std::string_view::npos;
  };
  if (among("?")) return "bool";
  if (among("bhilqn")) return "int";
  if (among("BHILQN")) return "uint";
  if (among("efdg")) return "float";
  if (code.starts_with('Z')) return "complex";
  return std::nullopt;
}

std::optional<ForeignArray> by_buffer_protocol(std::string_view op, nb::handle object) {
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, [](Py_buffer* released) {
    PyBuffer_Release(released);
    delete released;
  });
  if (PyObject_GetBuffer(object.ptr(), view.get(), PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::string_view code = view->format == nullptr ? "B" : view->format;
  const bool big_endian = code.starts_with('>') || code.starts_with('!');
  if (code.find_first_of("@=<>!") == 0) code.remove_prefix(1);
  const auto kind = kind_of(code);
  // NumPy's dates and other opaque scalars have no axes, but pose as a row of bytes.
  const bool poses =
      code == "B" && view->ndim == 1 && nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0));
  if (!kind || poses) fail_on_dtype(op, own_dtype_name(object));

  static_assert(std::endian::native == std::endian::little);
  ForeignArray array{.data = static_cast<const std::byte*>(view->buf),
                     .dtype = find_dtype(op, *kind, 8 * view->itemsize),
                     .shape = Shape(view->shape, view->shape + view->ndim),
                     .swapped = big_endian && view->itemsize > 1,
                     .owner = view};
  array.byte_strides = array.shape;
  std::int64_t row_major = view->itemsize;  // ctypes leaves the strides out.
  for (std::size_t axis = array.shape.size(); axis-- > 0; row_major *= array.shape[axis]) {
    array.byte_strides[axis] = view->strides == nullptr ? row_major : view->strides[axis];
  }
  return array;
}

/// NumPy exports ml_dtypes' bfloat16 by neither protocol, so it is viewed as uint16.
std::optional<ForeignArray> by_bits_of_bfloat16(std::string_view op, nb::handle object) {
  const nb::object dtype = nb::getattr(object, "dtype", nb::none());
  if (!nb::getattr(dtype, "name", nb::none()).equal(nb::str("bfloat16"))) return std::nullopt;
  const nb::object bits = object.attr("view")(dtype.attr("byteorder") + nb::str("u2"));
  std::optional<ForeignArray> array = by_buffer_protocol(op, bits);
  if (array) array->dtype = bfloat16;
  return array;
}

/// Nothing, if only DLPack will do.
std::optional<ForeignArray> describe(std::string_view op, nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) return std::nullopt;
  if (auto array = by_buffer_protocol(op, object)) return array;
  // NumPy declines both protocols for a dtype that neither can name.
  if (nb::hasattr(object, "__dlpack__") && !nb::hasattr(object, "__array_interface__"))
    return std::nullopt;
  if (auto array = by_bits_of_bfloat16(op, object)) return array;
  fail_on_dtype(op, own_dtype_name(object));
}

/// The array as `Memory`, if its elements are aligned and in the machine's byte order.
std::optional<Memory> as_memory(const ForeignArray& array) {
  const auto size = static_cast<std::int64_t>(size_of(array.dtype));
  const bool aligned = std::bit_cast<std::intptr_t>(array.data) % part_size(array.dtype) == 0;
  if (array.swapped || !aligned) return std::nullopt;
  Memory memory{.data = array.data, .dtype = array.dtype, .shape = array.shape};
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] > 1 && array.byte_strides[axis] % size != 0) return std::nullopt;
    memory.strides.push_back(array.byte_strides[axis] / size);
  }
  return memory;
}

/// Copies the elements from `axis` on, and returns where the next one goes.
std::byte* gather(const ForeignArray& array, std::size_t axis, const std::byte* from,
                  std::byte* to) {
  if (axis == array.shape.size()) {
    const std::byte* end = from + size_of(array.dtype);
    if (!array.swapped) return std::copy(from, end, to);
    for (const std::int64_t size = part_size(array.dtype); from != end; from += size) {
      to = std::reverse_copy(from, from + size, to);
    }
    return to;
  }
  for (std::int64_t i = 0; i < array.shape[axis]; ++i) {
    to = gather(array, axis + 1, from + (i * array.byte_strides[axis]), to);
  }
  return to;
}

}  // namespace

bool is_foreign_array(nb::handle object) {
  if (PyUnicode_Check(object.ptr()) || PyType_Check(object.ptr())) return false;
  return PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object, "__dlpack__") ||
         nb::hasattr(object, "__array__");
}

void check_has_no_mask(std::string_view op, nb::handle object) {
  const nb::handle masked = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
  const nb::object type = masked ? nb::getattr(masked, "MaskedArray", nb::none()) : nb::none();
  if (type.is_none() || !nb::isinstance(object, type)) return;
  fail<TypeError>(
      "{}: a tensor has no mask, so the masked values would count. Pass a.filled(value) or "
      "a.compressed().",
      op);
}

Tensor from_foreign_array(std::string_view op, nb::handle object, bool share) {
  check_has_no_mask(op, object);
  const std::optional<ForeignArray> described = describe(op, object);
  if (!described && !nb::hasattr(object, "__dlpack__")) {
    const nb::object converted = object.attr("__array__")();
    if (PyObject_CheckBuffer(converted.ptr()) == 0)
      fail<TypeError>("{}: the __array__ of this {} gave no array.", op, class_of(object));
    return from_foreign_array(op, converted, share);
  }
  if (!described) return by_dlpack(op, object, {.copy = !share});
  const ForeignArray& array = *described;
  if (std::optional<Memory> memory = as_memory(array)) {
    if (!share) return without_gil([&] { return copy_from(*memory); });
    memory->owner = droppable_without_gil(array.owner);
    return share_from(*memory);
  }
  if (share) {
    fail<ValueError>(
        "{}: an array that is misaligned or in the other byte order needs a copy, but copy is "
        "False.",
        op);
  }
  return fill_from(array.shape, array.dtype, [&](std::span<std::byte> bytes) {
    if (!bytes.empty()) gather(array, 0, array.data, bytes.data());
  });
}

}  // namespace frit::python
