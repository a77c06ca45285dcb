// `x[index]` and `x[index] = value`.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "conversion/arguments.hpp"
#include "frit/indexing.hpp"
#include "frit/views.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// The value of an object that has `__index__`, cut to int64.
std::int64_t to_axis_position(nb::handle entry) {
  const std::int64_t position = PyNumber_AsSsize_t(entry.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

/// Cuts a number of any size to one that int64 can hold and negate, as Python's own slices do.
std::optional<std::int64_t> to_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  if (PyIndex_Check(bound.ptr()) == 0) {
    fail<TypeError>("index: a slice takes integers or None, not {}.", class_of(bound));
  }
  return std::max(to_axis_position(bound), -std::numeric_limits<std::int64_t>::max());
}

/// An array or a list. A NumPy integer is an array too, and still gives a view.
Index to_array_entry(nb::handle entry, Device device) {
  const Tensor array = to_indices("index", entry, host());
  if (array.ndim() == 0 && is_integer(array.dtype()) && PyIndex_Check(entry.ptr()) != 0)
    return to_axis_position(entry);
  return array.to_device(device);
}

Index to_entry(nb::handle entry, const Tensor& x) {
  if (PyBool_Check(entry.ptr())) return asarray(entry.ptr() == Py_True, {.device = x.device()});
  if (PyLong_Check(entry.ptr())) return to_axis_position(entry);
  if (PySlice_Check(entry.ptr())) {
    const auto* slice = reinterpret_cast<const PySliceObject*>(entry.ptr());
    return Slice{.start = to_bound(slice->start),
                 .stop = to_bound(slice->stop),
                 .step = to_bound(slice->step).value_or(1)};
  }
  if (entry.is_none()) return newaxis;
  if (entry.ptr() == Py_Ellipsis) return ellipsis;
  if (const Tensor* tensor = tensor_in(entry)) return *tensor;
  if (is_tensor_like(entry) && !is_plain_number(entry)) return to_array_entry(entry, x.device());
  if (PyIndex_Check(entry.ptr()) != 0) return to_axis_position(entry);
  fail<IndexError>(
      "index: an entry must be an integer, a slice, None, ... or an array of integers or bools, "
      "not this {}.",
      class_of(entry));
}

/// Calls `use` with the entries. One or two need no allocation.
auto with_entries(nb::handle index, const Tensor& x, const auto& use) {
  if (!PyTuple_Check(index.ptr())) return use(std::array{to_entry(index, x)});
  const auto tuple = nb::borrow<nb::tuple>(index);
  if (tuple.size() == 2) return use(std::array{to_entry(tuple[0], x), to_entry(tuple[1], x)});
  std::vector<Index> entries;
  entries.reserve(tuple.size());
  for (const nb::handle entry : tuple) entries.push_back(to_entry(entry, x));
  return use(entries);
}

bool is_mask(const Index& entry) {
  const auto* tensor = std::get_if<Tensor>(&entry);
  return tensor != nullptr && tensor->dtype() == bool_;
}

Tensor read(const Tensor& x, std::span<const Index> entries) {
  if (std::ranges::none_of(entries, is_mask)) return subscript(x, entries);
  return without_gil([x, entries] { return subscript(x, entries); });  // It evaluates the mask.
}

}  // namespace

Tensor get_item(const Tensor& x, nb::handle index) {
  return with_entries(index, x, [&](std::span<const Index> entries) { return read(x, entries); });
}

void change_item(const Tensor& x, nb::handle index, nb::handle value,
                 const std::function<void(Tensor)>& store) {
  with_entries(index, x, [&](std::span<const Index> entries) {
    // The GIL is kept throughout, so that no other thread's assignment to `x` is lost.
    const KeepGil keep_gil;
    store(is_plain_number(value)
              ? with_subscript(x, entries, to_scalar("index", value, is_inexact(x.dtype())))
              : with_subscript(x, entries, to_source("index", value, x)));
  });
}

}  // namespace frit::python
