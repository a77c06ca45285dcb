#include "io/formats.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "io/gguf/gguf.hpp"
#include "io/npy.hpp"

namespace frit::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSpaces = " \t\r\n";

/// Its header's length has no fixed bytes, so it can look like the start of any other format.
bool is_safetensors(std::string_view start) {
  if (start.size() <= 8) return false;
  const std::size_t first = start.find_first_not_of(kSpaces, 8);
  const bool is_text = std::ranges::all_of(start.substr(0, 8), [](char each) {
    return (each >= ' ' && each <= '~') || kSpaces.find(each) != std::string_view::npos;
  });
  return first != std::string_view::npos && start[first] == '{' && !is_text;
}

/// The first sign after spaces, in UTF-8 or UTF-16 and with or without a byte order mark.
char first_sign(std::string_view start) {
  const std::size_t first = start.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv);
  return first == std::string_view::npos ? '\0' : start[first];
}

}  // namespace

Format format_of(const platform::InputFile& file) {
  const std::string start = file.text(0, 256);
  if (start.starts_with(kNpyMagic)) return Format::kNpy;
  if (start.starts_with(gguf::kMagic)) return Format::kGguf;
  if (is_safetensors(start)) return Format::kSafetensors;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return Format::kNpz;
  if (start.empty()) fail<ValueError>("the file is empty.");
  if (start.starts_with("version https://git-lfs"))
    fail<ValueError>(
        "it is a Git LFS pointer in place of the data. Fetch that with `git lfs pull`.");
  const bool has_length = start.size() >= 8 && start.substr(4, 4) == "\0\0\0\0"sv;
  const bool is_frame = start.size() > 2 && start[2] == '\x95';
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 &&
      (is_frame || !has_length))
    fail<ValueError>(
        "it is a Python pickle, which frit never reads. Save the arrays as npy or safetensors.");
  if (has_length && start.find_first_not_of('\0') != std::string::npos) return Format::kSafetensors;
  if (kNpyMagic.starts_with(start) || gguf::kMagic.starts_with(start) ||
      (start.size() < 8 && start.find('\0') != std::string::npos))
    fail<ValueError>("the file is truncated: it ends before its header.");
  if (first_sign(start) == '{') return Format::kIndex;
  if (first_sign(start) == '<')
    fail<ValueError>("it is a web page in place of the data. Download the file again.");
  fail<ValueError>(
      "it is not an npy, npz or safetensors file, nor GGUF, nor the index of a sharded "
      "checkpoint.");
}

}  // namespace frit::io
