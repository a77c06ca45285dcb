#pragma once

// Tells which format a model's chat template writes, without running it.
//
// Templates that look alike often differ in a space or a default prompt, and a model does worse on
// the wrong one without any sign. So a template must equal a known one in all that bears on a
// conversation without tools. Only its layout and its default system prompt are free.

#include <optional>
#include <string>
#include <string_view>

namespace text {

enum class ChatStyle { chatml, qwen3, llama2, llama3, llama3_1, llama3_2, zephyr };

/// Their names, in the same order.
inline constexpr std::string_view kChatFormats =
    "chatml, qwen3, llama2, llama3, llama3.1, llama3.2, zephyr";

struct ChatTemplate {
  ChatStyle style;
  /// For a conversation that does not start with one.
  std::optional<std::string> system_prompt{};
};

/// An empty or unknown template is an error.
ChatTemplate recognise_template(std::string_view jinja);

/// By a name from `kChatFormats`.
ChatTemplate template_named(std::string_view name);

}  // namespace text
