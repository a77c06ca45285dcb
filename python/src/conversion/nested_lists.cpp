// Between tensors and Python's own numbers and lists.

#include <nanobind/stl/complex.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "conversion/arguments.hpp"
#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/memory.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

template <typename T>
bool fits(Scalar value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool>) {
    return true;
  } else if (value.held_as() == float64) {
    const double whole = std::trunc(value.as<double>());
    return whole >= static_cast<double>(Limits::min()) && whole < std::ldexp(1.0, Limits::digits);
  } else if (value.held_as() == int64) {
    return std::in_range<T>(value.as<std::int64_t>());
  } else {
    return std::in_range<T>(value.as<std::uint64_t>());
  }
}

/// A number that a double holds and that rounds to a half type as `value` does. The low bits of a
/// large integer become a sticky bit, so that a near tie never becomes an exact one.
Scalar without_double_rounding(Scalar value) {
  constexpr std::uint64_t kLowBits = 0x7ff;
  if (!is_integer(value.held_as()) || std::abs(value.as<double>()) < 0x1p53) return value;
  const auto bits = value.as<std::uint64_t>();
  const std::uint64_t shortened = (bits | ((bits & kLowBits) + kLowBits)) & ~kLowBits;
  return value.held_as() == int64 ? Scalar(static_cast<std::int64_t>(shortened)) : shortened;
}

void check_depth(std::string_view op, std::size_t depth) {
  if (depth >= kMaxRank) fail<ValueError>("{}: the lists nest more than {} deep.", op, kMaxRank);
}

/// Walks the lists for their shape, their numbers in row-major order, and the dtype they suggest.
class ListReader {
 public:
  ListReader(std::string_view op, std::optional<DType> dtype) : op_(op), asked_(dtype) {}

  void read(nb::handle object, std::size_t depth) {
    if (is_plain_number(object)) {
      end_shape_at(depth);
      values_.push_back(to_scalar(op_, object, asked_ && is_inexact(*asked_)));
    } else if (is_list_or_tuple(object) || PyRange_Check(object.ptr())) {
      read_items(nb::tuple(object), depth);
    } else {
      read_array(to_tensor(op_, object, {.device = host()}), depth);
    }
  }

  Tensor tensor() const {
    return tensor_among<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                        std::uint16_t, std::uint32_t, std::uint64_t, std::complex<float>,
                        std::complex<double>, float, double>(asked_ ? *asked_ : suggested_dtype());
  }

 private:
  void read_items(const nb::tuple& items, std::size_t depth) {
    read_extent(static_cast<std::int64_t>(items.size()), depth);
    if (nb::len(items) == 0 && !in_array_) end_shape_at(depth + 1);
    for (const nb::handle item : items) read(item, depth + 1);
  }

  void read_array(const Tensor& array, std::size_t depth) {
    of_arrays_ = result_type(of_arrays_.value_or(array.dtype()), array.dtype());
    // The shape comes first, as empty lists would lose the extents after a zero.
    for (std::size_t axis = 0; axis < array.shape().size(); ++axis) {
      read_extent(array.shape()[axis], depth + axis);
    }
    end_shape_at(depth + array.shape().size());
    in_array_ = true;
    read(to_lists(array), depth);
    in_array_ = false;
  }

  void read_extent(std::int64_t extent, std::size_t depth) {
    check_depth(op_, depth);
    if (depth == shape_.size() && !shape_ended_) shape_.push_back(extent);
    if (depth >= shape_.size() || shape_[depth] != extent) fail_as_ragged(depth);
  }

  void end_shape_at(std::size_t depth) {
    if (depth != shape_.size()) fail_as_ragged(depth);
    shape_ended_ = true;
  }

  [[noreturn]] void fail_as_ragged(std::size_t depth) const {
    fail<ValueError>(
        "{}: the lists are ragged: the first entries have shape {}, but one at depth {} does not "
        "match.",
        op_, shape_, depth);
  }

  /// Arrays among the entries decide; numbers matter only if they are of a higher kind.
  DType suggested_dtype() const {
    DType dtype = of_arrays_.value_or(values_.empty() ? default_dtype() : bool_);
    for (const Scalar& value : values_) {
      const bool is_whole = value.held_as() != float64 && value.held_as() != complex128;
      if (!is_whole && !is_inexact(dtype)) dtype = default_dtype();
      if (value.held_as() == complex128) return result_type(dtype, complex64);
      if (value.held_as() != bool_ && dtype == bool_) dtype = int64;
    }
    return dtype;
  }

  /// Writes the elements as the first type that has the dtype. The last serves for the half types.
  template <typename T, typename... Others>
  Tensor tensor_among(DType dtype) const {
    if constexpr (sizeof...(Others) > 0) {
      if (dtype != dtype_of<T>()) return tensor_among<Others...>(dtype);
    }
    const auto write = [&](std::span<std::byte> bytes) {
      std::byte* next = bytes.data();
      for (const Scalar& value : values_) {
        if (value.held_as() == complex128 && !is_complex(dtype) && dtype != bool_) {
          fail<TypeError>("{}: the complex number {} cannot become {}.", op_, value, dtype);
        }
        if (!fits<T>(value)) {
          fail<ValueError>("{}: {} does not fit {}.", op_, value, dtype);
        }
        const Scalar exact = dtype == dtype_of<T>() ? value : without_double_rounding(value);
        const T element = exact.as<T>();
        std::memcpy(next, &element, sizeof(T));
        next += sizeof(T);
      }
    };
    return asarray(fill_from(shape_, dtype_of<T>(), write), {.dtype = dtype});
  }

  std::string_view op_;
  std::optional<DType> asked_;
  std::optional<DType> of_arrays_;
  Shape shape_;
  bool shape_ended_ = false;
  bool in_array_ = false;
  std::vector<Scalar> values_;
};

bool holds_tensor(std::string_view op, nb::handle object, std::size_t depth = 0) {
  if (tensor_in(object) != nullptr) return true;
  if (!is_list_or_tuple(object)) return false;
  check_depth(op, depth);
  return std::ranges::any_of(std::span(PySequence_Fast_ITEMS(object.ptr()), nb::len(object)),
                             [&](PyObject* item) { return holds_tensor(op, item, depth + 1); });
}

/// Lists with tensors in them are stacked, so that those stay lazy and keep their gradients.
class ListStacker {
 public:
  ListStacker(std::string_view op, nb::handle lists, const CreationOptions& options) : op_(op) {
    survey(lists, 0);
    options_.dtype = options.dtype ? *options.dtype : result_type_with(of_arrays_, widest_number_);
    if (options.device) options_.device = options.device;
  }

  Tensor stacked(nb::handle object) const {
    if (!is_list_or_tuple(object) || !holds_tensor(op_, object))
      return to_tensor(op_, object, options_);
    std::vector<Tensor> parts;
    for (const nb::handle item : nb::tuple(object)) parts.push_back(stacked(item));
    return stack(parts);
  }

 private:
  void survey(nb::handle object, std::size_t depth) {
    if (is_plain_number(object)) {
      const DType kind = to_scalar(op_, object, true).held_as();
      if (is_complex(kind)) widest_number_ = Scalar::from_parts(0, 0);
      if (kind == float64 && !is_complex(widest_number_.held_as())) widest_number_ = 0.0;
      if (is_integer(kind) && widest_number_.held_as() == bool_) widest_number_ = 0;
    } else if (is_list_or_tuple(object)) {
      check_depth(op_, depth);
      for (const nb::handle item : nb::tuple(object)) survey(item, depth + 1);
    } else {
      const TensorArgument x(op_, object, host());
      of_arrays_ = result_type(of_arrays_, (*x).dtype());
      if (tensor_in(object) != nullptr && !options_.device) options_.device = (*x).device();
    }
  }

  std::string_view op_;
  CreationOptions options_;
  DType of_arrays_ = bool_;
  /// Only its kind matters.
  Scalar widest_number_ = false;
};

/// Calls `f` with a zero of the C++ type behind the Python number for this dtype.
template <typename Function>
nb::object with_number_type(DType dtype, Function f) {
  if (is_floating(dtype)) return f(0.0);
  if (is_complex(dtype)) return f(std::complex<double>{});
  if (dtype == bool_) return f(false);
  return is_signed_integer(dtype) ? f(std::int64_t{}) : f(std::uint64_t{});
}

template <typename T>
nb::object nest(const std::vector<T>& values, std::span<const std::int64_t> shape,
                std::size_t& next) {
  if (shape.empty()) return nb::cast(static_cast<T>(values[next++]));
  nb::object list = checked(PyList_New(shape.front()));
  for (std::int64_t i = 0; i < shape.front(); ++i) {
    PyList_SET_ITEM(list.ptr(), i, nest(values, shape.subspan(1), next).release().ptr());
  }
  return list;
}

}  // namespace

Tensor from_nested_lists(std::string_view op, nb::handle lists, const CreationOptions& options) {
  if (holds_tensor(op, lists)) return ListStacker(op, lists, options).stacked(lists);
  ListReader reader(op, options.dtype);
  reader.read(lists, 0);
  return reader.tensor().to_device(options.device ? *options.device : default_device());
}

nb::object to_number(const Tensor& x) {
  return with_number_type(
      x.dtype(), [&]<typename T>(T) { return nb::cast(without_gil([x] { return x.item<T>(); })); });
}

nb::object to_lists(const Tensor& x) {
  return with_number_type(x.dtype(), [&]<typename T>(T) {
    const auto [values, shape] =
        without_gil([x] { return std::pair(x.to_vector<T>(), x.shape()); });
    std::size_t next = 0;
    return nest(values, shape, next);
  });
}

}  // namespace frit::python
