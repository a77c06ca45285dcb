#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace frit {

/// The type of a tensor's elements. The numbers behind the names may change between releases.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};
using enum DType;

/// Every dtype.
std::span<const DType> all_dtypes();

/// NumPy's name for the dtype, such as "float32" or "bool".
std::string_view name_of(DType dtype);

/// The bytes that one element takes.
std::size_t size_of(DType dtype);

/// Whether the dtype is a real floating-point type.
bool is_floating(DType dtype);

/// Whether the dtype is `complex64` or `complex128`.
bool is_complex(DType dtype);

/// Whether the dtype is a signed or unsigned integer type. `bool_` is not.
bool is_integer(DType dtype);

/// Whether the dtype is a signed integer type.
bool is_signed_integer(DType dtype);

/// The dtype that tensors of these two dtypes are converted to when they meet in one operation.
/// Throws `TypeError` for `uint64` with a signed integer, which no dtype can hold together.
DType result_type(DType a, DType b);

/// The dtype of new floats, and so of new complex numbers: `float32` until it is set.
DType default_dtype();

/// Sets that for all threads, to `float32` or `float64`. Existing tensors keep their dtypes.
void set_default_dtype(DType dtype);

/// Writes the dtype's name.
std::ostream& operator<<(std::ostream& stream, DType dtype);

namespace detail {

/// `std::complex<float>` or `std::complex<double>`, recognised without their heavy header.
template <typename T>
concept ComplexElement = std::is_floating_point_v<typename T::value_type> && sizeof(T) <= 16 &&
                         requires(T z) { T(z.real(), z.imag()); };

}  // namespace detail

/// A C++ type that has a dtype. `float16` and `bfloat16` have none, and are read as `float`.
template <typename T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || detail::ComplexElement<T>;

/// The dtype of a C++ type.
template <Element T>
constexpr DType dtype_of() {
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return bool_;
  if (detail::ComplexElement<T>) return sizeof(T) == 8 ? complex64 : complex128;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? int8 : uint8;
  if (sizeof(T) == 2) return kSigned ? int16 : uint16;
  if (sizeof(T) == 4) return kSigned ? int32 : uint32;
  return kSigned ? int64 : uint64;
}

}  // namespace frit
#pragma GCC visibility pop
