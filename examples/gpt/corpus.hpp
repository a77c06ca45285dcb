#pragma once

// A text to learn from, with a token for each of its characters.

#include <filesystem>
#include <string>

#include "generator.hpp"

namespace gpt {

class Corpus {
 public:
  /// The last tenth is held back, if that fills a window of `context` characters and the next.
  /// An empty `encoding` is detected.
  Corpus(const std::filesystem::path& path, const std::string& encoding, std::int64_t context,
         std::int64_t batch_size);

  const std::string& encoding() const { return encoding_; }
  std::int64_t size() const { return tokens_.size(); }
  std::int64_t vocabulary() const { return std::ssize(alphabet_); }
  /// Tells this text from others.
  std::string digest() const { return std::to_string(digest_); }

  /// Where the windows to train on start, and some of those that are held back.
  Tensor training_starts() const;
  Tensor validation_starts() const;

  /// The mean loss of predicting each next character in the windows.
  Tensor loss(const Model& model, const Tensor& starts) const;

  /// Throws for a character that the text lacks.
  Tokens encode(std::u32string_view text) const;
  std::string decode(std::int64_t token) const;

 private:
  std::string encoding_;
  std::u32string alphabet_;
  Tensor tokens_;
  std::int64_t context_, training_size_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace gpt
