#pragma once

// GPT-2's tokenizer: text is cut into words, and each word's bytes are merged pair by pair.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpt {

class Tokenizer {
 public:
  /// From a tokenizer.json.
  explicit Tokenizer(const std::filesystem::path& path);

  /// For UTF-8. The result never holds `end_of_text`, even if the text spells out its name.
  std::vector<std::int64_t> encode(std::string_view text) const;

  /// A token's bytes, which may be part of a character.
  std::string_view decode(std::int64_t token) const;

  std::int64_t end_of_text() const { return end_of_text_; }

 private:
  void append_word(std::string_view word, std::vector<std::int64_t>& tokens) const;

  struct Merge {
    std::size_t rank;
    std::int64_t result;
  };

  std::unordered_map<std::string, std::int64_t> tokens_;
  std::unordered_map<std::int64_t, std::string> texts_;
  std::map<std::pair<std::int64_t, std::int64_t>, Merge> merges_;
  std::int64_t end_of_text_ = 0;
};

}  // namespace gpt
