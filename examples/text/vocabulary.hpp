#pragma once

// A tokenizer's tables, as GGUF has them, and the merging of a word's characters into tokens.

#include <array>
#include <atomic>
#include <bitset>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "string_index.hpp"
#include "tokenizer.hpp"

namespace text {

/// With GGUF's numbers. Text becomes an `added` token wherever it spells that out.
enum class TokenType : std::int32_t { normal = 1, unknown, control, added, unused, byte };

/// How SentencePiece spells a space.
inline constexpr std::string_view kSpaceMark = "\u2581";

class Vocabulary {
 public:
  explicit Vocabulary(frit::Metadata given);
  Vocabulary(const Vocabulary&) = delete;

  /// Appends the tokens of some UTF-8 in which no added token is looked for.
  void append_word(std::string_view word, bool ignores_merges, Tokens& tokens) const;

  /// The longest added token that the text starts with.
  std::optional<Token> added_token_at(std::string_view text) const;

  std::optional<Token> control_token(std::string_view name) const;

  /// What the token stands for in a text.
  std::string bytes(Token token) const;

  /// Only the "tokenizer." entries.
  const frit::Metadata metadata;
  const std::vector<std::string>& spellings;
  /// Whether each byte is spelt as a character, or else this is SentencePiece.
  const bool is_byte_level;
  std::optional<Token> bos, eos;
  Tokens stop_tokens;

 private:
  std::optional<Token> token_under(std::string_view key) const;
  void sort_tokens();
  void find_special_tokens();
  std::string spell(std::string_view bytes) const;
  std::string unspell(std::string_view spelling) const;
  std::optional<double> rank(std::string_view pair, std::size_t middle, std::string& scratch) const;
  std::vector<std::string_view> merge(std::string_view word) const;

  std::vector<TokenType> types_;
  StringIndex normal_;
  /// Pairs, with a space between, in the order of merging. Without them the highest score decides.
  StringIndex merges_;
  std::vector<double> scores_;
  std::array<std::optional<Token>, 256> byte_tokens_;
  /// Those without a token that the user has been told of.
  mutable std::array<std::atomic<bool>, 256> is_missed_{};
  std::unordered_map<std::string_view, Token> control_, added_;
  std::set<std::size_t, std::greater<>> added_sizes_;
  std::bitset<256> starts_added_;
};

}  // namespace text
