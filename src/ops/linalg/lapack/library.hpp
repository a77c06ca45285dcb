#pragma once

// LAPACK's functions and its threads. The library is opened on first use.

#include <algorithm>
#include <complex>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"

namespace frit::ops::lapack {

/// Throws `DeviceError` if there is no LAPACK to call.
void require_library(std::string_view op);

/// The function of that name for a type's letter, such as 'd'.
void* find_function(char letter, std::string_view name);

/// While one is alive, LAPACK uses so many threads. That is one setting for the whole process, so
/// it waits for those who want another number, and the last to leave puts back what was there.
class Threads {
 public:
  explicit Threads(int count);
  ~Threads();
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
};

template <typename T>
using Real = decltype(std::abs(T{}));
template <typename T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

/// A function's name, without its type's letter.
template <std::size_t kSize>
struct Name {
  constexpr Name(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize]{};
};

/// Fortran takes everything by its address.
template <typename Value>
const void* by_address(const Value& value) {
  if constexpr (std::is_pointer_v<Value>) {
    return value;
  } else {
    static_assert(!std::is_integral_v<Value> || sizeof(Value) <= sizeof(int));
    return &value;
  }
}

/// Calls the function for `T` with all but its last argument, and returns that one: `info`.
template <Name kName, typename T, typename... Arguments>
int call(const Arguments&... arguments) {
  // Fortran expects the length of each text at the end. Spare ones do no harm.
  using Function =
      void(decltype(by_address(arguments))..., int*, std::size_t, std::size_t, std::size_t);
  constexpr char kLetter = (kIsComplex<T> ? "cz" : "sd")[sizeof(Real<T>) == sizeof(double)];
  static auto* const function = reinterpret_cast<Function*>(find_function(kLetter, kName.text));
  int info = 0;
  function(by_address(arguments)..., &info, 1, 1, 1);
  internal_check(info >= 0, "LAPACK refused an argument");
  return info;
}

}  // namespace frit::ops::lapack
