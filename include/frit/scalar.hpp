#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "frit/dtype.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// A plain number. It has a kind (bool, integer, floating or complex) but no dtype of its own:
/// beside a tensor it takes the tensor's dtype, if that is of its kind or a higher one.
class Scalar {
 public:
  /// Any C++ number converts to one.
  template <Element T>
  Scalar(T value) {
    if constexpr (detail::ComplexElement<T>) {
      *this = from_parts(value.real(), value.imag());
    } else if constexpr (std::is_floating_point_v<T>) {
      real_ = value;
    } else {
      held_as_ = std::is_same_v<T, bool> ? bool_ : (std::is_signed_v<T> ? int64 : uint64);
      integer_ = static_cast<std::uint64_t>(+value);
    }
  }

  /// The complex number with these parts.
  static Scalar from_parts(double real, double imag) {
    Scalar scalar = real;
    scalar.held_as_ = complex128;
    scalar.imag_ = imag;
    return scalar;
  }

  /// The type that holds the value exactly: `bool_`, `int64`, `uint64`, `float64` or `complex128`.
  DType held_as() const { return held_as_; }

  /// The value, converted as `static_cast` would. A real type gets the real part.
  template <Element T>
  T as() const {
    if constexpr (detail::ComplexElement<T>) {
      using Part = typename T::value_type;
      return T(as<Part>(), static_cast<Part>(imag_));
    } else {
      if (std::is_same_v<T, bool> && imag_ != 0) return true;
      if (held_as_ == float64 || held_as_ == complex128) return static_cast<T>(real_);
      if (held_as_ == int64) return static_cast<T>(static_cast<std::int64_t>(integer_));
      return static_cast<T>(integer_);
    }
  }

  /// The imaginary part, which is 0 for a real number.
  double imag() const { return imag_; }

 private:
  DType held_as_ = float64;
  double real_ = 0;
  double imag_ = 0;
  std::uint64_t integer_ = 0;
};

/// The shortest text that reads back as the same number.
std::string to_string(Scalar scalar);

}  // namespace frit
#pragma GCC visibility pop
