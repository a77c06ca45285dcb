#pragma once

// Text as code points.

#include <filesystem>
#include <string>
#include <string_view>

namespace gpt {

/// Throws for bytes that are not UTF-8.
std::u32string from_utf8(std::string_view bytes);
std::string to_utf8(std::u32string_view text);

/// A file of at most 1 GB in UTF-8, UTF-16, UTF-32 or Windows-1252, with "\n" for each line's end.
std::u32string read_text(const std::filesystem::path& path);

}  // namespace gpt
