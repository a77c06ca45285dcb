#pragma once

// How a conversation becomes a model's tokens.

#include <string>
#include <vector>

#include "chat_template.hpp"
#include "tokenizer.hpp"

namespace text {

/// As Llama 3's templates write it, such as "26 Jul 2024".
std::string today();
/// The one that they write if they are given none.
inline constexpr const char* kUsualDate = "26 Jul 2024";

struct Conversation {
  Tokens tokens;
  /// For each token, whether the assistant writes it: a reply, or the token that ends one.
  std::vector<bool> is_reply;
};

class ChatFormat {
 public:
  /// Recognises the tokenizer's chat template. It is an error if there is none, or an unknown one.
  /// A `name` from `kChatFormats` overrules the template. Llama 3.2's format writes the `date`.
  ChatFormat(Tokenizer tokenizer, const std::string& name, std::string date = today());

  /// With `prompts_reply`, it ends in the opening of the assistant's turn. Adding a message may
  /// change earlier tokens, so a cache of them is good only as far as they stay the same. Roles
  /// that are unknown, or in an order that the format lacks, are errors.
  Conversation encode(const Messages& messages, bool prompts_reply) const;

  /// Those that end a reply.
  const Tokens& stop_tokens() const { return tokenizer_.stop_tokens(); }

 private:
  class Writer;

  ChatTemplate recognise() const;

  Tokenizer tokenizer_;
  std::string date_;
  ChatTemplate template_;
};

}  // namespace text
