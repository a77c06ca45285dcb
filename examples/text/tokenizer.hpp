#pragma once

// Byte-pair encoding, as GPT-2, SmolLM, Llama and Qwen have it: on bytes, or as in SentencePiece.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/io.hpp"

namespace text {

using Token = std::int64_t;
using Tokens = std::vector<Token>;

class Vocabulary;
class WordSplitter;

/// Copies are cheap, and share one vocabulary. Text that is not UTF-8 is an error.
class Tokenizer {
 public:
  /// From the "tokenizer." entries of a GGUF file's metadata.
  explicit Tokenizer(frit::Metadata metadata);

  /// From the tokenizer.json or tokenizer.model of a folder or of a model on the Hub, and the
  /// settings beside it.
  static Tokenizer load(const std::string& model);

  /// The "tokenizer." entries for a GGUF file. Unused tokens fill the vocabulary up to `rows`,
  /// those of the model's embedding, as llama.cpp needs.
  frit::Metadata metadata(std::int64_t rows) const;

  /// The result has no control token, even if the text spells out the name of one.
  Tokens encode(std::string_view text) const;

  /// The same, after the `bos` token if the model expects its texts to start with that.
  Tokens encode_document(std::string_view text) const;

  /// A token's bytes, which may be part of a character. Control tokens and unused ones have none.
  std::string bytes(Token token) const;

  /// The tokens that begin and end a text.
  std::optional<Token> bos() const;
  std::optional<Token> eos() const;

  /// Those that end generation: `eos`, and any that end a turn.
  const Tokens& stop_tokens() const;

  std::int64_t size() const;

 private:
  friend class ChatFormat;
  friend class Decoder;

  /// For text between control tokens. SentencePiece may treat the first such text apart.
  void append(std::string_view text, bool is_first, Tokens& tokens) const;
  void append_plain(std::string_view text, bool is_first, Tokens& tokens) const;

  std::shared_ptr<const Vocabulary> vocabulary_;
  /// Null for SentencePiece, which has no words.
  std::shared_ptr<const WordSplitter> splitter_;
};

/// Turns tokens into text as they come. The text is always valid UTF-8: the start of a character is
/// held back until it is whole, and bytes that make no character become U+FFFD.
class Decoder {
 public:
  /// SentencePiece puts a space before a text. If the tokens start one, as a reply does, that space
  /// is dropped. If they continue a prompt, it is kept.
  Decoder(Tokenizer tokenizer, bool starts_text);

  std::string add(Token token);

  /// What was still held back.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool drops_space_;
  std::string held_;
};

}  // namespace text
