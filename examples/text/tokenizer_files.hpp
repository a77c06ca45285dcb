#pragma once

// Hugging Face's tokenizer files, translated to the metadata that a GGUF file would have. What GGUF
// has no key for goes under "tokenizer.frit.", which other programs pass over.

#include <cstddef>
#include <filesystem>
#include <string>

#include "frit/io.hpp"

namespace text {

/// A step or a setting that `Tokenizer` lacks is an error.
frit::Metadata read_tokenizer_json(const std::filesystem::path& path);

/// The same for SentencePiece's tokenizer.model.
frit::Metadata read_sentencepiece(const std::filesystem::path& path);

/// The same for a folder or a model on the Hub, with its special tokens and its chat template.
frit::Metadata read_tokenizer(const std::string& model);

/// For a number that no token has. llama.cpp needs all spellings to differ.
inline std::string unused_spelling(std::size_t token) {
  return "[PAD" + std::to_string(token) + "]";
}

}  // namespace text
