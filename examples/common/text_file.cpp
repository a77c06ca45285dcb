#include "text_file.hpp"

#include <iconv.h>
#include <unicode/ucsdet.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

namespace common {
namespace {

constexpr const char* kNative =
    std::endian::native == std::endian::little ? "UTF-32LE" : "UTF-32BE";

/// The text as far as the bytes are in that encoding, and whether all are. A last character that is
/// cut short is dropped.
template <typename Text>
std::pair<Text, bool> convert(std::string_view bytes, const char* from, const char* to) {
  void* const opened = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw std::invalid_argument(std::string("the encoding '") + from + "' is unknown.");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Text text(bytes.size(), 0);
  char *in = const_cast<char*>(bytes.data()), *out = reinterpret_cast<char*>(text.data());
  std::size_t left = bytes.size(), room = text.size() * sizeof(text[0]);
  const bool is_whole =
      iconv(converter.get(), &in, &left, &out, &room) != static_cast<std::size_t>(-1) ||
      errno == EINVAL;
  text.resize(text.size() - room / sizeof(text[0]));
  return {std::move(text), is_whole};
}

/// The likeliest Unicode encoding by ICU, or else Windows-1252. ICU's guesses at code pages are
/// passed over, since they outrank UTF-8 that has few accents.
std::string detect_encoding(std::string_view bytes) {
  constexpr int kNoEvidence = 10;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<std::int32_t>(bytes.size()),
                 &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, static_cast<std::size_t>(count))) {
    std::string name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF") && ucsdet_getConfidence(match, &status) > kNoEvidence) return name;
  }
  return "windows-1252";
}

std::string read_bytes(const std::filesystem::path& path) {
  constexpr std::size_t kMost = 1'000'000'000;
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error("'" + path.string() + "' cannot be read: " + why + ".");
  };
  const char* too_large = "it has more than 1 GB";
  std::error_code unknown;  // A pipe has no size.
  if (file_size(path, unknown) > kMost && !unknown) refuse(too_large);
  std::ifstream stream(path, std::ios::binary);
  std::string bytes, block(1 << 16, 0);
  while (stream.read(block.data(), std::ssize(block)) || stream.gcount() > 0) {
    bytes.append(block, 0, static_cast<std::size_t>(stream.gcount()));
    if (bytes.size() > kMost) refuse(too_large);
  }
  if (!stream.eof()) refuse(std::strerror(errno));
  return bytes;
}

}  // namespace

std::u32string from_utf8(std::string_view bytes) {
  auto [text, is_whole] = convert<std::u32string>(bytes, "UTF-8", kNative);
  if (!is_whole) throw std::invalid_argument("the text is not UTF-8.");
  return std::move(text);
}

std::string to_utf8(std::u32string_view text) {
  const std::string_view bytes(reinterpret_cast<const char*>(text.data()), 4 * text.size());
  return convert<std::string>(bytes, kNative, "UTF-8").first;
}

TextFile read_text(const std::filesystem::path& path, std::string encoding) {
  const std::string bytes = read_bytes(path);
  if (encoding.empty()) encoding = detect_encoding(bytes);
  const auto [given, is_whole] = convert<std::u32string>(bytes, encoding.c_str(), kNative);
  std::u32string text;
  text.reserve(given.size());
  char32_t last = 0;
  for (const char32_t each : given) {
    const bool is_mark = each == U'\uFEFF' && last == 0;
    if (!is_mark && (each != '\n' || last != '\r')) text += each == '\r' ? U'\n' : each;
    last = each;
  }
  if (const auto end = std::ranges::find(text, U'\0'); !is_whole || end != text.end()) {
    throw std::runtime_error("'" + path.string() + "' is not a text file in " + encoding +
                             ", at line " +
                             std::to_string(1 + std::count(text.begin(), end, U'\n')) +
                             ". If it has another encoding, name that with --encoding.");
  }
  return {std::move(text), std::move(encoding)};
}

}  // namespace common
