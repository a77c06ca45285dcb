#include "chat_format.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <span>
#include <stdexcept>
#include <utility>

#include "unicode.hpp"
#include "vocabulary.hpp"

namespace text {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

void check(const Messages& messages) {
  if (messages.empty()) throw std::invalid_argument("the conversation has no messages.");
  for (const auto& [role, content] : messages) {
    if (role != "system" && role != "user" && role != "assistant")
      throw std::invalid_argument("the role '" + role + "' is not system, user or assistant.");
    check_utf8(content);
  }
}

std::string after_newlines(std::string text) { return text.erase(0, text.find_first_not_of('\n')); }

std::string after_last(const std::string& text, std::string_view mark) {
  const std::size_t at = text.rfind(mark);
  return at == kNowhere ? text : text.substr(at + mark.size());
}

/// Qwen 3 sees no reasoning from before the user's last question. A final reply always has a block
/// for it, which may be empty.
void keep_recent_reasoning(Messages& messages) {
  std::size_t question = messages.size() - 1;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const auto& [role, content] = messages[i];
    if (role == "user" &&
        !(content.starts_with("<tool_response>") && content.ends_with("</tool_response>")))
      question = i;
  }
  for (std::size_t i = 0; i < messages.size(); ++i) {
    auto& [role, content] = messages[i];
    if (role != "assistant") continue;
    std::string reasoning;
    if (const std::size_t end = content.find("</think>"); end != kNowhere) {
      reasoning = after_newlines(after_last(content.substr(0, end), "<think>"));
      reasoning.erase(reasoning.find_last_not_of('\n') + 1);
      content = after_newlines(after_last(content, "</think>"));
    }
    if (i > question && (i + 1 == messages.size() || !reasoning.empty()))
      content = "<think>\n" + reasoning.append("\n</think>\n\n").append(after_newlines(content));
  }
}

}  // namespace

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%d %b %Y", localtime_r(&now, &parts));
  return text.data();
}

/// Text is gathered up to the next control token and encoded in one piece, as it is when a rendered
/// template is tokenised. Only the format's own markers can become control tokens.
class ChatFormat::Writer {
 public:
  Writer(const ChatFormat& owner, const ChatTemplate& format, Messages all, bool prompts_reply,
         bool only_spells)
      : tokenizer_(owner.tokenizer_), only_spells_(only_spells) {
    if (format.system_prompt && all[0].role != "system")
      all.insert(all.begin(), {"system", *format.system_prompt});
    if (format.trims)
      for (Message& each : all) each.content = std::string(trimmed(each.content));
    if (format.has_bos) add(required(tokenizer_.bos(), "that begins a text"));
    switch (format.style) {
      case ChatStyle::qwen3: keep_recent_reasoning(all); [[fallthrough]];
      case ChatStyle::chatml: chatml(all, prompts_reply); break;
      case ChatStyle::llama2: llama2(all); break;
      case ChatStyle::llama3: llama3(all, prompts_reply, ""); break;
      case ChatStyle::llama3_1: llama3(all, prompts_reply, kUsualDate); break;
      case ChatStyle::llama3_2: llama3(all, prompts_reply, owner.date_); break;
      case ChatStyle::zephyr: zephyr(all, prompts_reply); break;
    }
    flush();
  }

  Conversation result;
  /// The same as a template would write it, with the names of the control tokens.
  std::string spelt;

 private:
  void chatml(const Messages& messages, bool prompts_reply) {
    const Token start = required("<|im_start|>"), end = required("<|im_end|>");
    for (const auto& [role, content] : messages) {
      add(start);
      text_ += role + "\n";
      end_turn(role, content, end);
      text_ += "\n";
    }
    if (!prompts_reply) return;
    add(start);
    text_ += "assistant\n";
  }

  /// With a `date`, there is always a system turn, which opens with it.
  void llama3(std::span<const Message> messages, bool prompts_reply, const std::string& date) {
    const auto open_turn = [&](const std::string& role) {
      add(required("<|start_header_id|>"));
      text_ += role;
      add(required("<|end_header_id|>"));
      text_ += "\n\n";
    };
    const Token end = required("<|eot_id|>");
    if (!date.empty()) {
      open_turn("system");
      text_ += "Cutting Knowledge Date: December 2023\nToday Date: " + date + "\n\n";
      const bool has_system = messages[0].role == "system";
      end_turn("system", has_system ? messages[0].content : "", end);
      messages = messages.subspan(has_system ? 1 : 0);
    }
    for (const auto& [role, content] : messages) {
      open_turn(role);
      end_turn(role, content, end);
    }
    if (prompts_reply) open_turn("assistant");
  }

  /// The user's turn is itself the prompt for a reply, and the first holds the system's message.
  void llama2(std::span<const Message> messages) {
    std::string system;
    if (messages[0].role == "system") {
      system = "<<SYS>>\n" + messages[0].content + "\n<</SYS>>\n\n";
      messages = messages.subspan(1);
    }
    for (std::size_t i = 0; i == 0 || i < messages.size(); ++i) {
      if (messages.empty() || messages[i].role != (i % 2 == 0 ? "user" : "assistant")) {
        throw std::invalid_argument(
            "in Llama 2's format, the user and the assistant must take "
            "turns, after at most one system message.");
      }
      const std::string content(trimmed(std::exchange(system, "") + messages[i].content));
      if (i % 2 == 0) {
        add(required(tokenizer_.bos(), "that begins a text"));
        add_marker("[INST]");
        text_ += " " + content + " ";
        add_marker("[/INST]");
      } else {
        end_turn("assistant", " " + content + " ", required(tokenizer_.eos(), "that ends a text"));
      }
    }
  }

  void zephyr(const Messages& messages, bool prompts_reply) {
    const auto open_turn = [&](const std::string& role) {
      add_marker("<|" + role + "|>");
      text_ += "\n";
    };
    for (const auto& [role, content] : messages) {
      open_turn(role);
      end_turn(role, content, required(tokenizer_.eos(), "that ends a text"));
      text_ += "\n";
    }
    if (prompts_reply) open_turn("assistant");
  }

  static Token required(std::optional<Token> token, const std::string& name) {
    if (token) return *token;
    throw std::runtime_error("the chat format needs the control token " + name +
                             ", which the tokenizer lacks.");
  }

  Token required(const std::string& name) const {
    return required(tokenizer_.vocabulary_->control_token(name), name);
  }

  Tokens encode_text() const {
    Tokens tokens;
    if (!only_spells_) tokenizer_.append(text_, /*is_first=*/result.tokens.empty(), tokens);
    return tokens;
  }

  void flush() {
    const Tokens tokens = encode_text();
    result.tokens.insert(result.tokens.end(), tokens.begin(), tokens.end());
    result.is_reply.resize(result.tokens.size());
    spelt += std::exchange(text_, "");
  }

  void add(Token control) {
    flush();
    result.tokens.push_back(control);
    result.is_reply.push_back(false);
    spelt += tokenizer_.vocabulary_->spellings[static_cast<std::size_t>(control)];
  }

  /// For what is a control token in some vocabularies, and text in others.
  void add_marker(const std::string& name) {
    if (const std::optional<Token> token = tokenizer_.vocabulary_->control_token(name))
      add(*token);
    else
      text_ += name;
  }

  /// A reply starts at the first token that differs from those of the turn's opening alone.
  void end_turn(std::string_view role, std::string_view content, Token end) {
    const Tokens opening = encode_text();
    const std::ptrdiff_t start = std::ssize(result.tokens);
    text_ += content;
    add(end);
    if (role != "assistant") return;
    const auto reply = std::mismatch(result.tokens.begin() + start, result.tokens.end(),
                                     opening.begin(), opening.end())
                           .first;
    std::fill(result.is_reply.begin() + (reply - result.tokens.begin()), result.is_reply.end(),
              true);
  }

  const Tokenizer& tokenizer_;
  bool only_spells_;
  std::string text_;
};

ChatFormat::ChatFormat(Tokenizer tokenizer, const std::string& name, std::string date)
    : tokenizer_(std::move(tokenizer)),
      date_(std::move(date)),
      template_(name.empty() ? recognise() : template_named(name)) {
  // A token that the format needs is missed now, and not after the user has typed.
  encode({{"user", ""}, {"assistant", ""}}, /*prompts_reply=*/false);
}

ChatTemplate ChatFormat::recognise() const {
  const Vocabulary& vocabulary = *tokenizer_.vocabulary_;
  const auto name_of = [&](std::optional<Token> token) {
    return token ? vocabulary.spellings[static_cast<std::size_t>(*token)] : "";
  };
  const auto write = [&](const ChatTemplate& format, const Messages& messages,
                         bool prompts_reply) -> std::optional<std::string> {
    try {
      return Writer(*this, format, messages, prompts_reply, /*only_spells=*/true).spelt;
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
  };
  return recognise_template({vocabulary.metadata.text("tokenizer.chat_template", ""),
                             name_of(vocabulary.bos), name_of(vocabulary.eos), date_},
                            write);
}

Conversation ChatFormat::encode(const Messages& messages, bool prompts_reply) const {
  check(messages);
  return Writer(*this, template_, messages, prompts_reply, /*only_spells=*/false).result;
}

}  // namespace text
