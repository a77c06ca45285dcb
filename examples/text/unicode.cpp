#include "unicode.hpp"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>

namespace text {

Character first_character(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const std::size_t most = std::min<std::size_t>(text.size(), U8_MAX_LENGTH);
  Character character{};
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): within ICU's macro.
  U8_NEXT(bytes, character.size, most, character.code);
  return character;
}

void check_utf8(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    const Character character = first_character(bytes.substr(at));
    if (character.code < 0) {
      throw std::invalid_argument("the text is not UTF-8 at byte " + std::to_string(at + 1) +
                                  ". Convert it, as iconv does.");
    }
    at += character.size;
  }
}

std::string composed(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = icu::Normalizer2::getNFCInstance(status);
  // ICU sorts a run of marks in quadratic time.
  constexpr int kMostMarks = 1000;
  int marks = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const Character character = first_character(rest);
    marks = form->hasBoundaryBefore(character.code) ? 0 : marks + 1;
    if (marks > kMostMarks)
      throw std::invalid_argument("the text has more than 1,000 combining marks in a row.");
    rest.remove_prefix(character.size);
  }
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  form->normalizeUTF8(0, text, sink, nullptr, status);
  if (U_FAILURE(status)) throw std::runtime_error(std::string("ICU: ") + u_errorName(status));
  return result;
}

std::string_view trimmed(std::string_view text) {
  std::size_t first = text.size(), end = text.size();
  for (std::size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (!u_isspace(character.code)) {
      first = std::min(first, at);
      end = at + character.size;
    }
    at += character.size;
  }
  return text.substr(first, end - first);
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace text
