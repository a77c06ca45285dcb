#pragma once

// How a conversation becomes a model's tokens.

#include <string>
#include <vector>

#include "chat_template.hpp"
#include "tokenizer.hpp"

namespace text {

struct Message {
  /// "system", "user" or "assistant".
  std::string role;
  /// It stays text, whatever it holds.
  std::string content;
};

struct Conversation {
  Tokens tokens;
  /// For each token, whether the assistant writes it: a reply, or the token that ends one.
  std::vector<bool> is_reply;
};

class ChatFormat {
 public:
  /// Recognises the tokenizer's chat template. It is an error if there is none, or an unknown one.
  /// A `name` from `kChatFormats` overrules the template.
  explicit ChatFormat(Tokenizer tokenizer, const std::string& name = "");

  /// With `prompts_reply`, it ends in the opening of the assistant's turn. Adding a message may
  /// change earlier tokens, so a cache of them is good only as far as they stay the same. Roles
  /// that are unknown, or in an order that the format lacks, are errors.
  Conversation encode(const std::vector<Message>& messages, bool prompts_reply) const;

  /// Those that end a reply.
  const Tokens& stop_tokens() const { return tokenizer_.stop_tokens(); }

 private:
  class Writer;

  Tokenizer tokenizer_;
  ChatTemplate template_;
};

}  // namespace text
