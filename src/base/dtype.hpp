#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.hpp"
#include "frit/dtype.hpp"
#include "frit/scalar.hpp"

namespace frit {

/// One real element: its bytes, extended with zeros.
using Bits = std::uint64_t;

template <typename T>
Bits to_bits(T value) {
  Bits bits = 0;
  std::memcpy(&bits, static_cast<const void*>(&value), sizeof(T));
  return bits;
}

template <typename T>
T from_bits(Bits bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
inline bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The dtype of a complex dtype's parts; any other dtype itself.
constexpr DType real_of(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}
constexpr DType complex_of(DType real) { return real == float64 ? complex128 : complex64; }
constexpr std::size_t parts_of(DType dtype) { return real_of(dtype) == dtype ? 1 : 2; }

/// float32 for the half types; any other dtype itself.
constexpr DType widened(DType dtype) { return is_half(dtype) ? float32 : dtype; }

/// The IR dtype in which kernels compute an element, or each part of a complex one.
constexpr DType ir_dtype_of(DType dtype) { return widened(real_of(dtype)); }

/// Calls `f` with a zero of an IR dtype's C++ type.
template <typename Function>
decltype(auto) with_type(DType dtype, Function&& f) {
  switch (dtype) {
    case bool_: return f(bool{});
    case int8: return f(std::int8_t{});
    case int16: return f(std::int16_t{});
    case int32: return f(std::int32_t{});
    case int64: return f(std::int64_t{});
    case uint8: return f(std::uint8_t{});
    case uint16: return f(std::uint16_t{});
    case uint32: return f(std::uint32_t{});
    case uint64: return f(std::uint64_t{});
    case float32: return f(float{});
    case float64: return f(double{});
    default: internal_error("not an IR dtype");
  }
}

/// Calls `f` with a zero of the unsigned type of that size.
template <typename Function>
void with_size(std::size_t size, const Function& f) {
  switch (size) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    default: return f(std::uint64_t{});
  }
}

/// `size_of`, as the type that counts bytes and elements.
inline std::int64_t element_bytes(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }
inline int bit_width(DType dtype) { return static_cast<int>(8 * size_of(dtype)); }

/// A real float's bits after the binary point.
constexpr int fraction_bits(DType real) {
  return real == float16 ? 10 : real == bfloat16 ? 7 : real == float32 ? 23 : 52;
}

/// The integer dtype of that many bytes.
DType signed_of_size(std::size_t bytes);
DType unsigned_of_size(std::size_t bytes);

/// The ends of the dtype's range; for floats, the infinities.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// 0 for bool, 1 for integers, 2 for floats and 3 for complex numbers.
int rank_of_kind(DType dtype);

/// `result_type` with the operation's name in its error.
DType promote(std::string_view op, DType a, DType b);

/// The dtype of a tensor made from this number alone.
DType default_dtype(Scalar scalar);

/// The result's dtype for an operation on a tensor and a number.
DType promote(DType dtype, Scalar scalar);

/// Whether an integer dtype holds the number, after truncation. Other dtypes take any number.
bool fits(Scalar scalar, DType dtype);

/// The number as an element of a real dtype. Integers wrap; a float must fit an integer dtype.
Bits encode(Scalar scalar, DType dtype);
Scalar decode(Bits bits, DType dtype);

/// An element as kernels compute with it: one or two values of its IR dtype.
using Parts = std::array<Bits, 2>;
Parts to_parts(Scalar scalar, DType dtype);

/// Makes every byte 0 or 1. Bools from other libraries may hold any value.
inline void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& each : bytes) each = static_cast<std::byte>(each != std::byte{0});
}

/// An element of any dtype in memory.
Scalar read_element(const void* address, DType dtype);
void write_element(Scalar scalar, DType dtype, void* address);

}  // namespace frit
