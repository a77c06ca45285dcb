#pragma once

// Tells which format a model's chat template writes.
//
// Templates that look alike often differ in a space or a default prompt, and a model does worse on
// the wrong one without any sign. So the template is run on some sample conversations, and a format
// must write exactly the same text for all. A user's text never passes through the template.
//
// To add a format, name it here, and give it a case in `ChatFormat::Writer`.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace text {

struct Message {
  /// "system", "user" or "assistant".
  std::string role;
  /// It stays text, whatever it holds.
  std::string content;
};
using Messages = std::vector<Message>;

enum class ChatStyle { chatml, qwen3, llama2, llama3, llama3_1, llama3_2, zephyr };

/// Their names, in the same order.
inline constexpr std::string_view kChatFormats =
    "chatml, qwen3, llama2, llama3, llama3.1, llama3.2, zephyr";

struct ChatTemplate {
  ChatStyle style;
  /// Whether the token that begins a text comes first, and whether messages lose their outer space.
  bool has_bos = false, trims = false;
  /// For a conversation that does not start with one.
  std::optional<std::string> system_prompt{};
};

/// A model's template, and what it may ask for beside the conversation.
struct JinjaTemplate {
  std::string source, bos_token, eos_token, date;
};

/// The text of a conversation in a format, or nothing if the tokenizer does not suit that.
using FormatWriter = std::function<std::optional<std::string>(const ChatTemplate&, const Messages&,
                                                              bool prompts_reply)>;

/// An empty or unknown template is an error.
ChatTemplate recognise_template(const JinjaTemplate& given, const FormatWriter& write);

/// By a name from `kChatFormats`.
ChatTemplate template_named(std::string_view name);

}  // namespace text
