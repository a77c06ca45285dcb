#pragma once

// What the tokenizers need of Unicode. All text is UTF-8.

#include <cstddef>
#include <string>
#include <string_view>

namespace text {

struct Character {
  /// Negative if the bytes make no character.
  int code;
  std::size_t size;
};

/// The one that a text starts with, which must not be empty.
Character first_character(std::string_view text);

/// Throws unless the bytes are UTF-8.
void check_utf8(std::string_view bytes);

/// In normal form C. A run of more than 1,000 combining marks is an error.
std::string composed(std::string_view text);

/// Without the white space at its ends, as by Python's `strip`.
std::string_view trimmed(std::string_view text);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

}  // namespace text
