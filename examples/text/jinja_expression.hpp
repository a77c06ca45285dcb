#pragma once

// Jinja's values and expressions. A value is JSON, and an undefined one is `discarded`.

#include <cstddef>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

namespace text::jinja {

using Json = nlohmann::json;

/// Each is a name, a number, a sign, or `kQuote` and a string's characters.
using Words = std::span<const std::string>;
inline constexpr char kQuote = '\'';

struct Environment {
  /// Null if there is no such variable.
  Json* find(const std::string& name);
  /// Bounds the time and the memory that a template can take.
  void spend(std::size_t amount);

  /// Objects, with the innermost last.
  std::vector<Json> scopes;
  std::string date;
  std::size_t work = 0;
};

Json evaluate(Words words, Environment& environment);

bool is_true(const Json& value);
std::string to_text(const Json& value);
/// Those of a list, or a string's characters.
Json::array_t items_of(const Json& value);

/// Says what the template has that cannot be followed.
[[noreturn]] void fail(const std::string& what);

}  // namespace text::jinja
