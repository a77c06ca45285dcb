#pragma once

// Texts that grow, and a model's predictions for them.

#include <cstdint>
#include <functional>
#include <span>

#include "model.hpp"

namespace llm {

/// A text's tokens, with the keys and values of those that the model has read.
class Sequence {
 public:
  /// About `expected` more tokens will follow.
  Sequence(const Model& model, Tokens tokens, std::int64_t expected = 0);

  const Tokens& tokens() const { return tokens_; }
  std::int64_t unread() const { return std::ssize(tokens_) - caches_[0].length(); }

  /// These two throw if the tokens would no longer fit the model's context.
  void push_back(std::int64_t token);
  /// The start that the old and the new tokens share is not read again.
  void assign(Tokens tokens);

  /// At most so many of the unread tokens, for the model to read next.
  Segment next_segment(std::int64_t most);

 private:
  void check_length(std::int64_t length) const;

  std::int64_t context_;
  Tokens tokens_;
  Caches caches_;
};

/// The most tokens that the model reads at once, by default. More would only take more memory.
inline constexpr std::int64_t kChunk = 256;

enum class Positions : std::uint8_t { kLast, kAll };

/// Reads all unread tokens as a batch, in chunks. It calls `use` with a sequence's number and with
/// logits of shape (positions, vocabulary), for each sequence and position in order.
void predict(const Model& model, std::span<Sequence* const> sequences, Positions positions,
             const std::function<void(std::size_t, const Tensor&)>& use,
             std::int64_t chunk = kChunk);

}  // namespace llm
