#include "tokenizer.hpp"

#include <stdexcept>
#include <utility>

#include "tokenizer_files.hpp"
#include "unicode.hpp"
#include "vocabulary.hpp"
#include "word_splitter.hpp"

namespace text {
namespace {

bool adds_spaces(const Vocabulary& vocabulary) {
  return !vocabulary.is_byte_level &&
         vocabulary.metadata.boolean("tokenizer.ggml.add_space_prefix", true);
}

/// SentencePiece itself puts a space before every text. The Metaspace step of newer tokenizer.json
/// files does not if one is there, and may do so only for the first text.
bool needs_space(const Vocabulary& vocabulary, std::string_view text, bool is_first) {
  if (!adds_spaces(vocabulary)) return false;
  const std::string scheme = vocabulary.metadata.text("tokenizer.frit.prepend_scheme", "");
  if (scheme.empty()) return true;
  return (is_first || scheme == "always") && !text.starts_with(' ') &&
         !text.starts_with(kSpaceMark);
}

}  // namespace

Tokenizer::Tokenizer(frit::Metadata metadata)
    : vocabulary_(std::make_shared<Vocabulary>(std::move(metadata))) {
  if (vocabulary_->is_byte_level) splitter_ = std::make_shared<WordSplitter>(vocabulary_->metadata);
}

Tokenizer Tokenizer::load(const std::string& model) { return Tokenizer(read_tokenizer(model)); }

frit::Metadata Tokenizer::metadata(std::int64_t rows) const {
  if (rows < size()) {
    throw std::invalid_argument("the tokenizer has " + std::to_string(size()) +
                                " tokens, and the model only " + std::to_string(rows) + ".");
  }
  frit::Metadata result = vocabulary_->metadata;
  std::vector<std::string> spellings = vocabulary_->spellings;
  while (std::ssize(spellings) < rows) spellings.push_back(unused_spelling(spellings.size()));
  const auto pad = [&]<typename Item>(const char* key, const auto& given, Item filler) {
    std::vector<Item> items(spellings.size(), filler);
    for (std::size_t i = 0; i < given.size() && i < items.size(); ++i)
      items[i] = static_cast<Item>(given[i]);
    result[key] = std::move(items);
  };
  constexpr const char *kTypes = "tokenizer.ggml.token_type", *kScores = "tokenizer.ggml.scores";
  pad(kTypes, result.integers(kTypes), static_cast<std::int32_t>(TokenType::unused));
  if (result.contains(kScores)) pad(kScores, result.numbers(kScores), 0.0F);
  result["tokenizer.ggml.tokens"] = std::move(spellings);
  if (bos()) result["tokenizer.ggml.bos_token_id"] = static_cast<std::uint32_t>(*bos());
  if (eos()) result["tokenizer.ggml.eos_token_id"] = static_cast<std::uint32_t>(*eos());
  return result;
}

void Tokenizer::append_plain(std::string_view text, bool is_first, Tokens& tokens) const {
  if (text.empty()) return;
  if (splitter_) {
    splitter_->for_each_word(text, [&](std::string_view word) {
      vocabulary_->append_word(word, splitter_->rule().ignores_merges, tokens);
    });
  } else {
    const std::string space = needs_space(*vocabulary_, text, is_first) ? " " : "";
    vocabulary_->append_word(space + std::string(text), /*ignores_merges=*/false, tokens);
  }
}

void Tokenizer::append(std::string_view text, bool is_first, Tokens& tokens) const {
  for (std::size_t at = 0; at < text.size();) {
    const std::optional<Token> added = vocabulary_->added_token_at(text.substr(at));
    if (!added) {
      ++at;
      continue;
    }
    append_plain(text.substr(0, at), std::exchange(is_first, false), tokens);
    tokens.push_back(*added);
    text.remove_prefix(std::exchange(at, 0) + bytes(*added).size());
  }
  append_plain(text, is_first, tokens);
}

Tokens Tokenizer::encode(std::string_view text) const {
  check_utf8(text);
  Tokens tokens;
  append(text, /*is_first=*/true, tokens);
  return tokens;
}

Tokens Tokenizer::encode_document(std::string_view text) const {
  Tokens tokens = encode(text);
  // Older GGUF files leave it to the family.
  const bool is_llama = !splitter_ || splitter_->rule().name == "llama-bpe";
  if (bos() && vocabulary_->metadata.boolean("tokenizer.ggml.add_bos_token", is_llama))
    tokens.insert(tokens.begin(), *bos());
  return tokens;
}

std::string Tokenizer::bytes(Token token) const { return vocabulary_->bytes(token); }
std::optional<Token> Tokenizer::bos() const { return vocabulary_->bos; }
std::optional<Token> Tokenizer::eos() const { return vocabulary_->eos; }
const Tokens& Tokenizer::stop_tokens() const { return vocabulary_->stop_tokens; }
std::int64_t Tokenizer::size() const { return std::ssize(vocabulary_->spellings); }

Decoder::Decoder(Tokenizer tokenizer, bool starts_text)
    : tokenizer_(std::move(tokenizer)),
      drops_space_(starts_text && adds_spaces(*tokenizer_.vocabulary_)) {}

std::string Decoder::add(Token token) {
  held_ += tokenizer_.bytes(token);
  if (!held_.empty() && std::exchange(drops_space_, false) && held_[0] == ' ') held_.erase(0, 1);
  std::string text;
  std::string_view rest = held_;
  while (!rest.empty()) {
    const Character character = first_character(rest);
    if (character.code < 0 && character.size == rest.size()) break;  // More bytes may complete it.
    text += character.code < 0 ? "\uFFFD" : rest.substr(0, character.size);
    rest.remove_prefix(character.size);
  }
  held_.erase(0, held_.size() - rest.size());
  return text;
}

std::string Decoder::finish() { return std::exchange(held_, "").empty() ? "" : "\uFFFD"; }

}  // namespace text
