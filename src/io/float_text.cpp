#include "io/float_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string_view>

namespace frit::io {
namespace {

using std::chars_format;

/// The most digits after the point in an array.
constexpr std::size_t kPrecision = 8;

// A smaller magnitude calls for scientific notation, as does a wider ratio in an array.
constexpr double kSmallestPositional = 1e-4;
constexpr double kWidestPositionalRatio = 1e3;

/// What printing needs to know of a dtype.
struct FloatFormat {
  int fraction_bits;
  /// That of the smallest normal value.
  int lowest_exponent;
  /// The magnitudes from which notation is scientific.
  double positional_limit_alone;
  double positional_limit_in_array;
};

FloatFormat float_format_of(DType dtype) {
  switch (dtype) {
    case float16: return {10, -14, 1e3, 1e3};
    case bfloat16: return {7, -126, 1e3, 1e3};
    case float32: return {23, -126, 1e6, 1e6};
    default: return {52, -1022, 1e16, 1e8};
  }
}

/// The distance between the dtype's values around a finite `value`.
double spacing_at(double value, DType dtype) {
  const FloatFormat format = float_format_of(dtype);
  return std::ldexp(1.0,
                    std::max(std::ilogb(value), format.lowest_exponent) - format.fraction_bits);
}

/// The nearest value of the dtype, had it no largest one.
double round_to(DType dtype, double value) {
  if (!std::isfinite(value)) return value;
  const double spacing = spacing_at(value, dtype);
  return std::nearbyint(value / spacing) * spacing;
}

/// With no `precision`, the shortest text that reads back as `value`.
template <typename T>
std::string digits(T value, chars_format notation, auto... precision) {
  std::array<char, 32> text{};  // Extreme magnitudes never come in fixed notation.
  char* const first = text.data();
  return {first,
          std::to_chars(first, first + text.size(), value, notation, static_cast<int>(precision)...)
              .ptr};
}

/// The decimal with the fewest digits that rounds to `value` in a half type; of several, the
/// nearest.
double shortest_decimal(double value, DType half) {
  // What rounds to a power of two reaches twice as far above it as below, so it centres here.
  const double centre = value + std::copysign(spacing_at(value, half) / 8, value);
  for (int precision = 0;; ++precision) {
    for (const double target : {value, centre}) {
      const std::string text = digits(target, chars_format::scientific, precision);
      double decimal = 0;
      std::from_chars(text.data(), text.data() + text.size(), decimal);
      if (round_to(half, decimal) == value) return decimal;
    }
  }
}

/// The shortest text that reads back as the finite `value` in its dtype.
std::string shortest_digits(double value, DType dtype, chars_format notation) {
  if (dtype == float32) return digits(static_cast<float>(value), notation);
  // Dropping digits before the point would not shorten the text.
  const bool is_whole = notation == chars_format::fixed && value == std::trunc(value);
  return digits(dtype == float64 || is_whole ? value : shortest_decimal(value, dtype), notation);
}

/// A finite number taken apart: "-1.25e+07" is "-1", "25", '+' and "07".
struct Parts {
  explicit Parts(std::string_view text) {
    if (const std::size_t e = text.find('e'); e != std::string_view::npos) {
      exponent_sign = text[e + 1];
      exponent = text.substr(e + 2);
      text = text.substr(0, e);
    }
    const std::size_t point = text.find('.');
    whole = text.substr(0, point);
    if (point != std::string_view::npos) fraction = text.substr(point + 1);
  }

  std::string whole;
  std::string fraction;
  char exponent_sign = '+';
  std::string exponent;
};

/// The shortest form, or, if that is too long, the rounded one without its trailing zeros.
Parts shortest_within_precision(double value, DType dtype, chars_format notation) {
  Parts parts(shortest_digits(value, dtype, notation));
  if (parts.fraction.size() > kPrecision) {
    parts = Parts(digits(value, notation, kPrecision));
    parts.fraction.erase(parts.fraction.find_last_not_of('0') + 1);
  }
  return parts;
}

chars_format notation_for(std::span<const double> values, DType dtype) {
  double smallest = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  const bool positional = smallest >= round_to(dtype, kSmallestPositional) &&
                          largest < float_format_of(dtype).positional_limit_in_array &&
                          round_to(dtype, largest / smallest) <= kWidestPositionalRatio;
  return positional ? chars_format::fixed : chars_format::scientific;
}

/// What the finite numbers of an array have in common.
struct Columns {
  chars_format notation;
  std::size_t fraction_digits = 0;
  std::size_t exponent_digits = 0;
};

std::string finite_text(double value, DType dtype, const Columns& columns) {
  Parts parts = shortest_within_precision(value, dtype, columns.notation);
  if (columns.notation == chars_format::fixed) {
    return fmt::format("{}.{:<{}}", parts.whole, parts.fraction, columns.fraction_digits);
  }
  // A short mantissa is filled with the value's true digits, which are not always zeros.
  if (parts.fraction.size() < columns.fraction_digits) {
    parts = Parts(digits(value, columns.notation, columns.fraction_digits));
  }
  return fmt::format("{}.{}e{}{:0>{}}", parts.whole, parts.fraction, parts.exponent_sign,
                     parts.exponent, columns.exponent_digits);
}

/// `float_text` without the ".0" of a whole number.
std::string bare_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  const double magnitude = std::abs(value);
  const bool positional = value == 0 || (magnitude >= kSmallestPositional &&
                                         magnitude < float_format_of(dtype).positional_limit_alone);
  return shortest_digits(value, dtype, positional ? chars_format::fixed : chars_format::scientific);
}

std::string with_sign(const std::string& text) { return text.starts_with('-') ? text : "+" + text; }

}  // namespace

std::string float_text(double value, DType dtype) {
  const std::string text = bare_text(value, dtype);
  return std::isfinite(value) && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::vector<std::string> aligned_float_texts(std::span<const double> values, DType dtype) {
  Columns columns{.notation = notation_for(values, dtype)};
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const Parts parts = shortest_within_precision(value, dtype, columns.notation);
    columns.fraction_digits = std::max(columns.fraction_digits, parts.fraction.size());
    columns.exponent_digits = std::max(columns.exponent_digits, parts.exponent.size());
  }
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const double value : values) {
    texts.push_back(std::isfinite(value) ? finite_text(value, dtype, columns)
                                         : bare_text(value, dtype));
  }
  return texts;
}

std::string complex_text(double real, double imag, DType dtype) {
  if (real == 0 && !std::signbit(real)) return bare_text(imag, dtype) + "j";
  return fmt::format("({}{}j)", bare_text(real, dtype), with_sign(bare_text(imag, dtype)));
}

std::vector<std::string> aligned_complex_texts(std::span<const double> reals,
                                               std::span<const double> imags, DType dtype) {
  std::vector<std::string> endings = aligned_float_texts(imags, dtype);
  std::size_t width = 0;
  for (std::string& ending : endings) {
    ending = with_sign(ending);
    ending.insert(ending.find_last_not_of(' ') + 1, 1, 'j');
    width = std::max(width, ending.size());
  }
  std::vector<std::string> texts = aligned_float_texts(reals, dtype);
  for (std::size_t i = 0; i < texts.size(); ++i)
    texts[i] += fmt::format("{:>{}}", endings[i], width);
  return texts;
}

}  // namespace frit::io
