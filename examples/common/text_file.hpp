#pragma once

// Text as code points.

#include <filesystem>
#include <string>
#include <string_view>

namespace common {

/// Throws for bytes that are not UTF-8.
std::u32string from_utf8(std::string_view bytes);
std::string to_utf8(std::u32string_view text);

struct TextFile {
  /// With "\n" for each line's end.
  std::u32string text;
  std::string encoding;
};

/// A file of at most 1 GB. Without an `encoding`, it detects UTF-8, UTF-16, UTF-32 or Windows-1252.
TextFile read_text(const std::filesystem::path& path, std::string encoding);

}  // namespace common
