#include "text.hpp"

#include <iconv.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>
#include <stdexcept>

namespace gpt {
namespace {

using namespace std::string_view_literals;

constexpr const char* kNative =
    std::endian::native == std::endian::little ? "UTF-32LE" : "UTF-32BE";

/// Nothing if the bytes are not in that encoding. A last character that is cut short is dropped.
template <typename Text>
std::optional<Text> convert(std::string_view bytes, const char* from, const char* to) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open(to, from), iconv_close);
  Text text(bytes.size(), 0);
  char *in = const_cast<char*>(bytes.data()), *out = reinterpret_cast<char*>(text.data());
  std::size_t left = bytes.size(), room = text.size() * sizeof(text[0]);
  if (iconv(converter.get(), &in, &left, &out, &room) == static_cast<std::size_t>(-1) &&
      errno != EINVAL)
    return std::nullopt;
  text.resize(text.size() - room / sizeof(text[0]));
  return text;
}

/// By a byte order mark, or else by where the zero bytes lie that plain letters have in UTF-16.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == 0 ? 1 : 0;
  if (zeros[1] > 8 * zeros[0] && zeros[1] > bytes.size() / 32) return "UTF-16LE";
  if (zeros[0] > 8 * zeros[1] && zeros[0] > bytes.size() / 32) return "UTF-16BE";
  return "UTF-8";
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
  std::optional<std::u32string> text = convert<std::u32string>(bytes, "UTF-8", kNative);
  if (!text) throw std::invalid_argument("the text is not UTF-8.");
  return std::move(*text);
}

std::string to_utf8(std::u32string_view text) {
  const std::string_view bytes(reinterpret_cast<const char*>(text.data()), 4 * text.size());
  return convert<std::string>(bytes, kNative, "UTF-8").value_or("");
}

std::u32string read_text(const std::filesystem::path& path) {
  const std::string bytes = read_bytes(path);
  std::optional<std::u32string> given = convert<std::u32string>(bytes, encoding_of(bytes), kNative);
  for (const char* older : {"CP1252", "ISO-8859-1"}) {
    if (!given) given = convert<std::u32string>(bytes, older, kNative);
  }
  if (!given || given->find(U'\0') != std::u32string::npos)
    throw std::runtime_error("'" + path.string() + "' is not a text file: it has zero bytes.");
  std::u32string text;
  text.reserve(given->size());
  char32_t last = 0;
  for (const char32_t each : *given) {
    const bool is_mark = each == U'\uFEFF' && last == 0;
    if (!is_mark && (each != '\n' || last != '\r')) text += each == '\r' ? U'\n' : each;
    last = each;
  }
  return text;
}

}  // namespace gpt
