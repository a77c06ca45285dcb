#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>

#include "common/json_file.hpp"
#include "common/text_file.hpp"

namespace gpt {
namespace {

/// The vocabulary spells each byte with one character: a visible one of Latin-1 as itself, and the
/// others in their order from U+0100 on.
std::unordered_map<char32_t, char> bytes_by_character() {
  std::unordered_map<char32_t, char> bytes;
  char32_t stand_in = 0x100;
  for (char32_t byte = 0; byte < 0x100; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    bytes[is_visible ? byte : stand_in++] = static_cast<char>(byte);
  }
  return bytes;
}

std::string to_bytes(const std::string& spelling) {
  static const std::unordered_map<char32_t, char> kBytes = bytes_by_character();
  std::string bytes;
  for (const char32_t character : common::from_utf8(spelling)) {
    const auto found = kBytes.find(character);
    if (found == kBytes.end()) throw std::runtime_error("its tokens are not made of bytes.");
    bytes += found->second;
  }
  return bytes;
}

/// Endings such as 'll; runs of letters, of digits or of signs, each with the space before it; and
/// what space is left.
std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view kWord =
      R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";
  int error = 0;
  std::size_t offset = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(kWord.data()), kWord.size(), PCRE2_UTF | PCRE2_UCP,
                    &error, &offset, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    if (pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                    PCRE2_ANCHORED | (start > 0 ? PCRE2_NO_UTF_CHECK : 0), match.get(),
                    nullptr) < 0)
      throw std::invalid_argument("the text is not UTF-8.");
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  common::read_json(path, [&](const nlohmann::json& json) {
    const nlohmann::json& vocabulary = json.at("model").at("vocab");
    for (const auto& [spelling, token] : vocabulary.items()) {
      texts_[token] = to_bytes(spelling);
      tokens_[texts_[token]] = token;
    }
    for (const nlohmann::json& merge : json.at("model").at("merges")) {
      // Older files have a pair as one string, with a space between.
      const std::string both =
          merge.is_string() ? merge.get<std::string>()
                            : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>();
      const std::string left = both.substr(0, both.find(' ')), right = both.substr(left.size() + 1);
      merges_.try_emplace({vocabulary.at(left), vocabulary.at(right)},
                          Merge{merges_.size(), vocabulary.at(left + right)});
    }
    end_of_text_ = vocabulary.at("<|endoftext|>");
  });
}

void Tokenizer::append_word(std::string_view word, std::vector<std::int64_t>& tokens) const {
  std::vector<std::int64_t> parts;
  for (const char byte : word) parts.push_back(tokens_.at(std::string(1, byte)));
  for (;;) {
    auto best = merges_.end();
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
      const auto found = merges_.find({parts[i], parts[i + 1]});
      if (found != merges_.end() &&
          (best == merges_.end() || found->second.rank < best->second.rank))
        best = found;
    }
    if (best == merges_.end()) break;
    std::vector<std::int64_t> merged;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const bool is_pair = i + 1 < parts.size() && std::pair(parts[i], parts[i + 1]) == best->first;
      merged.push_back(is_pair ? best->second.result : parts[i]);
      if (is_pair) ++i;
    }
    parts = std::move(merged);
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  for (const std::string_view word : words_of(text)) append_word(word, tokens);
  return tokens;
}

std::string_view Tokenizer::decode(std::int64_t token) const {
  const auto found = texts_.find(token);
  return found == texts_.end() ? std::string_view() : found->second;
}

}  // namespace gpt
