#pragma once

#include <fmt/core.h>

#include <source_location>
#include <string_view>
#include <utility>

#include "frit/dtype.hpp"
#include "frit/error.hpp"
#include "frit/scalar.hpp"
#include "frit/shape.hpp"

namespace frit {

#pragma GCC visibility push(default)
class Device;
#pragma GCC visibility pop

/// Throws an error for the user. By convention the text is "op: what is wrong. The way out."
template <typename Kind, typename... Arguments>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
  throw Kind(fmt::format(text, std::forward<Arguments>(arguments)...));
}

/// Throws for a state that only a fault in frit can bring about.
[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

inline void internal_check(bool holds, std::string_view what,
                           std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

/// Lets fmt write a type that has a `to_string`.
struct FormatAsText {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(const auto& value, fmt::format_context& context) {
    return write(to_string(value), context);
  }
  static auto format(DType dtype, fmt::format_context& context) {
    return write(name_of(dtype), context);
  }

 private:
  /// Not by `fmt::format_to`, which Clang cannot link against a fmt 9 that GCC built.
  static fmt::format_context::iterator write(std::string_view text, fmt::format_context& context) {
    auto out = context.out();
    for (const char character : text) *out++ = character;
    return out;
  }
};

}  // namespace frit

template <>
struct fmt::formatter<frit::DType> : frit::FormatAsText {};
template <>
struct fmt::formatter<frit::Device> : frit::FormatAsText {};
template <>
struct fmt::formatter<frit::Shape> : frit::FormatAsText {};
template <>
struct fmt::formatter<frit::Scalar> : frit::FormatAsText {};
