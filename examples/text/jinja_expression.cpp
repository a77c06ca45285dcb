#include "jinja_expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace text::jinja {
namespace {

Json undefined() { return Json::value_t::discarded; }

/// Small enough that no sum or difference overflows.
std::int64_t integer(const Json& value) { return value.get<int>(); }

Json split(std::string_view text, const std::string& mark) {
  Json parts = Json::array();
  for (std::size_t at; !mark.empty() && (at = text.find(mark)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + mark.size());
  }
  parts.push_back(text);
  return parts;
}

Json element(const Json& value, const Json& key) {
  if (key.is_string())
    return value.is_object() ? value.value(to_text(key), undefined()) : undefined();
  const Json::array_t items = items_of(value);
  const auto at = static_cast<std::size_t>(integer(key) + (key < 0 ? std::ssize(items) : 0));
  return at < items.size() ? items[at] : undefined();
}

/// The `bounds` are Python's start, stop and step, each of which may be null.
Json slice(const Json& value, Json bounds) {
  const Json::array_t items = items_of(value);
  const std::int64_t size = std::ssize(items), step = bounds[2].is_null() ? 1 : integer(bounds[2]);
  const std::int64_t least = step < 0 ? -1 : 0, most = least + size;
  const auto place = [&](const Json& bound, std::int64_t otherwise) {
    if (bound.is_null()) return otherwise;
    return std::clamp(integer(bound) + (bound < 0 ? size : 0), least, most);
  };
  Json::array_t part;
  const std::int64_t stop = place(bounds[1], step < 0 ? least : most);
  for (std::int64_t at = place(bounds[0], step < 0 ? most : least); (stop - at) * step > 0;
       at += step)
    part.push_back(items[static_cast<std::size_t>(at)]);
  if (!value.is_string()) return part;
  std::string text;
  for (const Json& each : part) text += to_text(each);
  return text;
}

bool contains(const Json& whole, const Json& part) {
  if (whole.is_string()) return to_text(whole).find(to_text(part)) != std::string::npos;
  if (whole.is_object()) return whole.contains(to_text(part));
  return std::ranges::count(items_of(whole), part) > 0;
}

Json operate(std::string_view sign, const Json& a, const Json& b) {
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "in" || sign == "not") return contains(b, a) == (sign == "in");
  if (sign == "~" || (sign == "+" && a.is_string())) return to_text(a) + to_text(b);
  if (sign == "+" && a.is_array()) {
    Json both = a;
    both.insert(both.end(), b.begin(), b.end());
    return both;
  }
  const std::int64_t x = integer(a), y = integer(b);
  if (sign == "+" || sign == "-") return sign == "+" ? x + y : x - y;
  if (sign == "<" || sign == ">=") return (x < y) == (sign == "<");
  if (sign == ">" || sign == "<=") return (x > y) == (sign == ">");
  if (y == 0) fail("a division by zero");
  return (x % y + y) % y;
}

bool passes(const std::string& test, const Json& value) {
  if (test == "defined" || test == "undefined") return value.is_discarded() != (test == "defined");
  if (test == "true" || test == "false") return value == (test == "true");
  if (test == "none") return value.is_null();
  if (test == "string") return value.is_string();
  if (test == "mapping") return value.is_object();
  if (test == "iterable") return value.is_string() || value.is_structured() || value.is_discarded();
  fail("the test '" + test + "'");
}

/// A filter or a method. The first argument is what it applies to.
Json transform(const std::string& name, const Json& arguments) {
  const Json& value = arguments[0];
  if (name == "length" || name == "count") return items_of(value).size();
  if (name == "first" || name == "last") return element(value, name == "first" ? 0 : -1);
  if (name == "list") return items_of(value);
  if (name == "default" && arguments.size() == 2)
    return value.is_discarded() ? arguments[1] : value;
  if (name == "get")
    return value.value(to_text(arguments.at(1)), arguments.size() > 2 ? arguments[2] : Json());
  std::string text = to_text(value);
  if (name == "string" || name == "safe") return text;
  if (name == "startswith") return text.starts_with(to_text(arguments.at(1)));
  if (name == "endswith") return text.ends_with(to_text(arguments.at(1)));
  if (name == "split" && arguments.size() == 2) return split(text, arguments[1]);
  if (name != "trim" && name != "strip" && name != "lstrip" && name != "rstrip")
    fail("the filter or method '" + name + "'");
  const std::string spaces = arguments.size() > 1 ? to_text(arguments[1]) : " \t\r\n";
  if (name != "lstrip") text.erase(text.find_last_not_of(spaces) + 1);
  if (name != "rstrip") text.erase(0, text.find_first_not_of(spaces));
  return text;
}

Json call(const std::string& name, const Json& arguments, Environment& environment) {
  if (name == "strftime_now" && arguments.at(0) == "%d %b %Y") return environment.date;
  if (name == "raise_exception") fail("the objection \"" + to_text(arguments.at(0)) + '"');
  if (name == "namespace") {
    Json space = Json::object();
    for (const Json& named : arguments) space.update(named);
    return space;
  }
  if (name != "range") fail("this call of '" + name + "'");
  const bool has_start = arguments.size() > 1;
  const std::int64_t stop = integer(arguments.at(has_start ? 1 : 0)),
                     step = arguments.size() > 2 ? integer(arguments[2]) : 1;
  Json numbers = Json::array();
  for (std::int64_t at = has_start ? integer(arguments[0]) : 0; step < 0 ? at > stop : at < stop;
       at += step) {
    environment.spend(100);
    numbers.push_back(at);
  }
  return numbers;
}

/// An expression becomes a function, since a part of it may have to stay unevaluated.
class Parser {
 public:
  using Lazy = std::function<Json()>;

  Parser(Words words, Environment& environment) : rest_(words), environment_(environment) {}

  Lazy whole() {
    Lazy result = conditional();
    if (!rest_.empty()) fail("an unexpected '" + rest_[0] + "'");
    return result;
  }

 private:
  bool sees(std::string_view word) const { return !rest_.empty() && rest_[0] == word; }
  bool accept(std::string_view word) { return sees(word) && !take().empty(); }
  void expect(const std::string& word) {
    if (!accept(word)) fail("an unexpected '" + take() + "'");
  }
  std::string take() {
    if (rest_.empty()) fail("an unfinished expression");
    return std::exchange(rest_, rest_.subspan(1))[0];
  }

  static Lazy constant(const Json& value) {
    return [value] { return value; };
  }

  /// Every value that is read or made costs its size.
  Lazy counted(Lazy make) {
    return [this, make = std::move(make)] {
      Json value = make();
      environment_.spend(value.dump(-1, ' ', false, Json::error_handler_t::replace).size());
      return value;
    };
  }

  Lazy conditional() {
    Lazy value = binary(0);
    if (!accept("if")) return value;
    const Lazy condition = binary(0),
               other = accept("else") ? conditional() : constant(undefined());
    return [=] { return is_true(condition()) ? value() : other(); };
  }

  Lazy binary(std::size_t level) {
    // From the loosest to the tightest. A "not" between two values starts "not in".
    constexpr std::array<std::string_view, 6> kSigns{" or ",  " and ", " == != < > <= >= in not ",
                                                     " + - ", " ~ ",   " % "};
    if (level == kSigns.size()) return suffixed();
    if (level == 2 && accept("not")) return [value = binary(2)] { return Json(!is_true(value())); };
    Lazy left = binary(level + 1);
    while (!rest_.empty() && kSigns[level].find(" " + rest_[0] + " ") != std::string_view::npos) {
      const std::string sign = take();
      if (sign == "not") expect("in");
      left = counted([=, first = std::move(left), second = binary(level + 1)] {
        Json value = first();
        if (level > 1) return operate(sign, value, second());
        return is_true(value) == (sign == "or") ? value : second();
      });
    }
    return left;
  }

  Lazy suffixed() {
    for (Lazy value = counted(primary());; value = counted(std::move(value))) {
      if (accept("[")) {
        value = subscript(value);
      } else if (accept("is")) {
        const bool is_denied = accept("not");
        value = [=, test = take()] { return Json(passes(test, value()) != is_denied); };
      } else if (sees(".") || sees("|")) {
        const bool is_filter = take() == "|";
        const std::string name = take();
        const bool is_called = accept("(");
        const Lazy arguments = is_called ? list(")") : constant(Json::array());
        value = [=] {
          if (!is_called && !is_filter) return element(value(), name);
          return transform(name, operate("+", Json::array({value()}), arguments()));
        };
      } else {
        return value;
      }
    }
  }

  Lazy subscript(const Lazy& value) {
    std::vector<Lazy> bounds;
    do {
      bounds.push_back(sees(":") || sees("]") ? constant(nullptr) : conditional());
    } while (accept(":"));
    expect("]");
    return [=] {
      const Json given = values_of(bounds);
      return given.size() == 1 ? element(value(), given[0]) : slice(value(), given);
    };
  }

  static Json values_of(const std::vector<Lazy>& items) {
    Json values = Json::array();
    for (const Lazy& each : items) values.push_back(each());
    return values;
  }

  /// An argument with a name becomes an object with that one entry.
  Lazy list(const std::string& end) {
    std::vector<Lazy> items;
    while (!accept(end)) {
      if (rest_.size() > 1 && rest_[1] == "=") {
        const std::string name = take();
        expect("=");
        items.emplace_back([name, value = conditional()] { return Json{{name, value()}}; });
      } else {
        items.push_back(conditional());
      }
      if (!sees(end)) expect(",");
    }
    return [=] { return values_of(items); };
  }

  Lazy primary() {
    const std::string word = take();
    if (word[0] == kQuote) return constant(word.substr(1));
    if (word == "-") return [value = primary()] { return operate("-", 0, value()); };
    if (word == "[") return list("]");
    if (word == "(") {
      Lazy value = conditional();
      expect(")");
      return value;
    }
    if (int number = 0;
        std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc())
      return constant(number);
    if (word == "true" || word == "True") return constant(true);
    if (word == "false" || word == "False") return constant(false);
    if (word == "none" || word == "None") return constant(nullptr);
    if (accept("("))
      return [this, word, arguments = list(")")] { return call(word, arguments(), environment_); };
    return [this, word] {
      const Json* variable = environment_.find(word);
      return variable != nullptr ? *variable : undefined();
    };
  }

  Words rest_;
  Environment& environment_;
};

}  // namespace

Json* Environment::find(const std::string& name) {
  for (std::size_t i = scopes.size(); i-- > 0;)
    if (scopes[i].contains(name)) return &scopes[i][name];
  return nullptr;
}

void Environment::spend(std::size_t amount) {
  constexpr std::size_t kMostWork = 5'000'000;
  work += amount;
  if (work > kMostWork) fail("too much to compute");
}

Json evaluate(Words words, Environment& environment) {
  constexpr std::size_t kMostWords = 300;  // This bounds the depth of the parser's recursion.
  if (words.size() > kMostWords) fail("too long an expression");
  environment.spend(words.size() * words.size());
  return Parser(words, environment).whole()();
}

bool is_true(const Json& value) {
  if (value.is_string() || value.is_discarded()) return !to_text(value).empty();
  return !value.empty() && value != false && value != 0;
}

std::string to_text(const Json& value) {
  if (value.is_discarded()) return "";
  return value.is_number() ? value.dump() : value.get<std::string>();
}

Json::array_t items_of(const Json& value) {
  if (value.is_array()) return value.get<Json::array_t>();
  Json::array_t characters;
  for (const char each : to_text(value)) characters.emplace_back(std::string{each});
  return characters;
}

void fail(const std::string& what) { throw std::runtime_error("it has " + what); }

}  // namespace text::jinja
