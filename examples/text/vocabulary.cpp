#include "vocabulary.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "common/text_file.hpp"
#include "unicode.hpp"

namespace text {
namespace {

/// Byte-level vocabularies spell each byte with one character: a visible one of Latin-1 as itself,
/// and the others in their order from U+0100 on.
struct ByteSpellings {
  ByteSpellings() {
    std::u32string codes;
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < 0x100; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      codes += is_visible ? byte : spare++;
      bytes[static_cast<int>(codes.back())] = static_cast<char>(byte);
    }
    const std::string all = common::to_utf8(codes);
    for (std::size_t at = 0; at < all.size(); at += characters.back().size())
      characters.push_back(all.substr(at, first_character(std::string_view(all).substr(at)).size));
  }

  std::vector<std::string> characters;
  std::unordered_map<int, char> bytes;
};

const ByteSpellings& byte_spellings() {
  static const ByteSpellings kSpellings;
  return kSpellings;
}

/// SentencePiece spells a byte as "<0x0A>".
unsigned char byte_named(const std::string& spelling) {
  if (spelling.size() != 6) throw std::runtime_error("the token '" + spelling + "' is no byte.");
  return static_cast<unsigned char>(std::strtol(&spelling[1], nullptr, 16));
}

frit::Metadata tokenizer_entries(frit::Metadata metadata) {
  std::erase_if(metadata, [](const auto& entry) { return !entry.first.starts_with("tokenizer."); });
  const std::string model = metadata.text("tokenizer.ggml.model", "none");
  if (model == "gpt2" || model == "llama") return metadata;
  throw std::runtime_error("the tokenizer is of the kind '" + model +
                           "' (tokenizer.ggml.model). Only gpt2 and llama are known.");
}

template <typename Item>
std::vector<Item> one_for_each(std::vector<Item> items, std::size_t tokens, const char* name) {
  if (items.size() == tokens) return items;
  throw std::runtime_error("the tokenizer has " + std::to_string(tokens) + " tokens, but " +
                           std::to_string(items.size()) + " " + name + ".");
}

}  // namespace

Vocabulary::Vocabulary(frit::Metadata given)
    : metadata(tokenizer_entries(std::move(given))),
      spellings(metadata.texts("tokenizer.ggml.tokens")),
      is_byte_level(metadata.text("tokenizer.ggml.model") == "gpt2"),
      bos(token_under("tokenizer.ggml.bos_token_id")),
      eos(token_under("tokenizer.ggml.eos_token_id")),
      normal_(spellings) {
  sort_tokens();
  find_special_tokens();
  if (is_byte_level || metadata.contains("tokenizer.ggml.merges")) {
    const std::vector<std::string>& pairs = metadata.texts("tokenizer.ggml.merges");
    merges_ = StringIndex(pairs);
    for (std::size_t i = 0; i < pairs.size(); ++i) merges_.add(i);
  } else {
    scores_ = one_for_each(metadata.numbers("tokenizer.ggml.scores"), spellings.size(), "scores");
    if (std::ranges::any_of(scores_, [](double score) { return std::isnan(score); }))
      throw std::runtime_error("one of the tokenizer's scores is not a number.");
  }
}

std::optional<Token> Vocabulary::token_under(std::string_view key) const {
  const Token token = metadata.integer(key, -1);
  return token >= 0 && token < std::ssize(spellings) ? std::optional(token) : std::nullopt;
}

void Vocabulary::sort_tokens() {
  for (const std::int64_t number : one_for_each(metadata.integers("tokenizer.ggml.token_type"),
                                                spellings.size(), "token types")) {
    const Token token = std::ssize(types_);
    const std::string& spelling = spellings[types_.size()];
    auto type = static_cast<TokenType>(number);
    // Some files fail to mark their control tokens.
    const bool is_marker =
        spelling.size() > 4 && spelling.starts_with("<|") && spelling.ends_with("|>");
    if (is_marker || (type == TokenType::added && (token == bos || token == eos)))
      type = TokenType::control;
    if (type == TokenType::normal) normal_.add(types_.size());
    if (type == TokenType::control || type == TokenType::unknown) control_[spelling] = token;
    if (type == TokenType::byte) byte_tokens_[byte_named(spelling)] = token;
    if (type == TokenType::added && !spelling.empty()) {
      check_utf8(spelling);
      added_[spelling] = token;
      added_sizes_.insert(spelling.size());
      starts_added_.set(static_cast<unsigned char>(spelling[0]));
    }
    types_.push_back(type);
  }
  if (!is_byte_level) return;
  for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte)
    byte_tokens_[byte] = normal_.find(byte_spellings().characters[byte]);
}

void Vocabulary::find_special_tokens() {
  if (!bos && !is_byte_level) bos = control_token("<s>");
  if (!eos) eos = control_token(is_byte_level ? "<|endoftext|>" : "</s>");
  std::set<std::optional<Token>> stops{eos, token_under("tokenizer.ggml.eot_token_id"),
                                       token_under("tokenizer.ggml.eom_token_id")};
  for (const char* name :
       {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>"})
    stops.insert(control_token(name));
  if (constexpr const char* kMore = "tokenizer.frit.stop_token_ids"; metadata.contains(kMore))
    for (const Token token : metadata.integers(kMore)) stops.insert(token);
  for (const std::optional<Token>& token : stops)
    if (token) stop_tokens.push_back(*token);
}

std::optional<Token> Vocabulary::control_token(std::string_view name) const {
  const auto found = control_.find(name);
  return found == control_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Token> Vocabulary::added_token_at(std::string_view text) const {
  if (!starts_added_[static_cast<unsigned char>(text[0])]) return std::nullopt;
  for (const std::size_t size : added_sizes_)
    if (const auto found = added_.find(text.substr(0, size)); found != added_.end())
      return found->second;
  return std::nullopt;
}

/// As in the models' own tokenizers, a byte that a byte-level vocabulary lacks is left out.
std::string Vocabulary::spell(std::string_view bytes) const {
  if (!is_byte_level) return replaced(bytes, " ", kSpaceMark);
  std::string spelling;
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte_tokens_[byte])
      spelling += byte_spellings().characters[byte];
    else if (!is_missed_[byte].exchange(true))
      std::fprintf(stderr, "The model has no token for the byte 0x%02x, which is left out.\n",
                   byte);
  }
  return spelling;
}

std::string Vocabulary::unspell(std::string_view spelling) const {
  if (!is_byte_level) return replaced(spelling, kSpaceMark, " ");
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character character = first_character(rest);
    const auto found = byte_spellings().bytes.find(character.code);
    if (found == byte_spellings().bytes.end()) return std::string(spelling);
    bytes += found->second;
    rest.remove_prefix(character.size);
  }
  return bytes;
}

std::string Vocabulary::bytes(Token token) const {
  const auto at = static_cast<std::size_t>(token);
  if (at >= types_.size()) return "";
  switch (types_[at]) {
    case TokenType::normal: return unspell(spellings[at]);
    case TokenType::added: return spellings[at];
    case TokenType::byte: return {static_cast<char>(byte_named(spellings[at]))};
    default: return "";
  }
}

/// The lowest rank merges first. Nothing if the two parts of `pair` never merge.
std::optional<double> Vocabulary::rank(std::string_view pair, std::size_t middle,
                                       std::string& scratch) const {
  if (scores_.empty()) return merges_.find(scratch.assign(pair).insert(middle, 1, ' '));
  const std::optional<std::size_t> token = normal_.find(pair);
  return token ? std::optional(-scores_[*token]) : std::nullopt;
}

/// The parts are a linked list, and the pairs that could merge wait in a heap, the leftmost of
/// equal ranks first. So a word of any length takes n log n.
std::vector<std::string_view> Vocabulary::merge(std::string_view word) const {
  // Both are indexed by the offset of a part's start. A part that has merged leftwards ends at 0.
  std::vector<std::size_t> ends(word.size()), previous(word.size() + 1);
  using Pair = std::tuple<double, std::size_t, std::size_t>;  // Its rank, its start and its end.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  std::string scratch;
  const auto offer_pair_around = [&](std::size_t middle) {
    if (middle == 0 || middle == word.size()) return;
    const std::size_t start = previous[middle], end = ends[middle];
    if (const auto found = rank(word.substr(start, end - start), middle - start, scratch))
      pairs.emplace(*found, start, end);
  };
  for (std::size_t at = 0; at < word.size(); at = ends[at]) {
    ends[at] = at + first_character(word.substr(at)).size;
    previous[ends[at]] = at;
    offer_pair_around(at);
  }
  while (!pairs.empty()) {
    const auto [first_rank, start, end] = pairs.top();
    pairs.pop();
    const std::size_t middle = ends[start];
    if (middle == 0 || middle >= end || ends[middle] != end) continue;  // A part has changed since.
    ends[start] = std::exchange(ends[middle], 0);
    previous[end] = start;
    offer_pair_around(start);
    offer_pair_around(end);
  }
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; at < word.size(); at = ends[at])
    parts.push_back(word.substr(at, ends[at] - at));
  return parts;
}

void Vocabulary::append_word(std::string_view word, bool ignores_merges, Tokens& tokens) const {
  const auto append = [&](std::string_view part) {
    const std::optional<std::size_t> token = normal_.find(part);
    if (token) tokens.push_back(static_cast<Token>(*token));
    return token.has_value();
  };
  const std::string spelling = spell(word);
  if (ignores_merges && append(spelling)) return;
  for (const std::string_view part : merge(spelling)) {
    if (append(part)) continue;
    // The part is a character that has no token, or the name of a control token.
    for (const char byte : is_byte_level ? unspell(part) : std::string(part)) {
      const std::optional<Token> token = byte_tokens_[static_cast<unsigned char>(byte)];
      if (!token)
        throw std::invalid_argument("the tokenizer cannot spell '" + unspell(part) + "'.");
      tokens.push_back(*token);
    }
  }
}

}  // namespace text
