#include "chat_template.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <utility>
#include <vector>

#include "common/digest.hpp"
#include "unicode.hpp"

namespace text {
namespace {

/// The start of the SHA-256 of each known template's canonical form. The error for an unknown one
/// shows its own. Add it once its prompts have been compared with those of transformers.
constexpr auto kKnownTemplates = std::to_array<std::pair<std::string_view, ChatStyle>>({
    {"a750cdd0228f411b", ChatStyle::chatml},  // Without a default system prompt.
    {"b0f20a619c5d6150", ChatStyle::chatml},  // The same, with a default for its flag.
    {"86b4b12c4faf94f8", ChatStyle::chatml},  // SmolLM2, Qwen 1.5 and Qwen 2.
    {"f47605296c0bf657", ChatStyle::chatml},  // Qwen 2.5.
    {"20bd0294f833f941", ChatStyle::chatml},  // Qwen 3's Instruct models.
    {"1d2cc7cfa12dc0dc", ChatStyle::qwen3},   // As first published.
    {"db528266dcead602", ChatStyle::qwen3},   // As revised.
    {"8e07ff78c93e10f8", ChatStyle::qwen3},   // In Qwen's own GGUF files.
    {"4234f294433cfca4", ChatStyle::qwen3},   // Two rewritings for llama.cpp.
    {"95588a70ef0575e5", ChatStyle::qwen3},
    {"0d7acb02b91f777e", ChatStyle::llama2},
    {"e151feeb3c1e83cd", ChatStyle::llama3},
    {"a4e993c0df269f71", ChatStyle::llama3_1},  // Also Llama 3.3.
    {"4fbb210da4c8f700", ChatStyle::llama3_2},
    {"0395db8b25a70c0d", ChatStyle::zephyr},  // Also TinyLlama.
});

/// Conditions that are false for every conversation without tools, in canonical form.
constexpr std::array<std::string_view, 3> kNeverTrue{"tools", "message . tool_calls",
                                                     "message . role == 'tool'"};

/// In canonical form these stand around code, and all else is text that the template writes.
constexpr char kOpen = '\1', kClose = '\2';

constexpr std::string_view kSpaces = " \t\n";

/// Rewrites a template so that quotes, spacing, comments, the message's name, the ways to join
/// strings and the branches for tools make no difference. It reads white space as transformers has
/// Jinja do, with `trim_blocks` and `lstrip_blocks`.
class CanonicalForm {
 public:
  explicit CanonicalForm(std::string_view jinja) : rest_(jinja) {
    if (rest_.ends_with('\n')) rest_.remove_suffix(1);
    while (!rest_.empty()) {
      read_text(/*starts_line=*/rest_.data() == jinja.data() || rest_.data()[-1] == '\n');
      if (!rest_.empty()) read_tag();
    }
  }

  std::string result;

 private:
  using Words = std::vector<std::string>;

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view start) {
    return rest_.starts_with(start) && !take(start.size()).empty();
  }

  void write(std::string_view part) {
    if (dead_depth_ == 0) result += part;
  }

  void read_text(bool starts_line) {
    std::size_t end = rest_.find('{');
    while (end < rest_.size() && rest_.substr(end + 1, 1).find_first_of("{%#") != 0)
      end = rest_.find('{', end + 1);
    std::string_view text = take(end);
    if (rest_.size() > 2 && rest_[2] == '-') {
      text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
    } else if (rest_.size() > 2 && rest_[1] != '{') {
      const std::size_t indent = text.find_last_not_of(" \t") + 1;
      if (indent == 0 ? starts_line : text[indent - 1] == '\n') text = text.substr(0, indent);
    }
    write(text);
  }

  void read_tag() {
    const char kind = take(2)[1];
    const std::string end{kind == '{' ? '}' : kind, '}'};
    accept("-");
    Words words;
    if (const std::size_t close = kind == '#' ? rest_.find(end) : 0; close > 0)
      take(close < rest_.size() && rest_[close - 1] == '-' ? close - 1 : close);
    while (take(rest_.find_first_not_of(kSpaces)),
           !rest_.empty() && !rest_.starts_with(end) && !rest_.starts_with("-" + end))
      add_word(read_word(), words);
    const bool trims = accept("-");
    if (!accept(end)) result += kOpen;  // No known template ends within a tag.
    if (trims) take(rest_.find_first_not_of(kSpaces));
    if (kind != '{') accept("\n");
    if (kind == '{') write_output(words);
    if (kind == '%') write_statement(std::move(words));
  }

  /// A name, a number, a sign, or a string, which gets single quotes and no escapes.
  std::string read_word() {
    const auto is_in_name = [](unsigned char each) {
      return std::isalnum(each) != 0 || each == '_';
    };
    const auto name =
        static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin());
    if (name > 0) return std::string(take(name));
    if (accept("==")) return "==";
    const std::string_view first = take(1);
    if (first != "'" && first != "\"") return std::string(first);
    std::string word = "'";
    while (!rest_.empty() && !accept(first)) {
      if (accept("\\n"))
        word += '\n';
      else if (accept("\\'"))
        word += '\'';
      else if (accept("\\\""))
        word += '"';
      else if (accept("\\\\"))
        word += '\\';
      else if (accept("\\"))
        word += kOpen;  // Other escapes are left unknown.
      else
        word += take(1);
    }
    return word + "'";
  }

  void add_word(const std::string& word, Words& words) const {
    const std::size_t count = words.size();
    if (word == "]" && count > 2 && words[count - 2] == "[" && words.back().starts_with('\'')) {
      words[count - 2] = ".";
      words.back() = words.back().substr(1, words.back().size() - 2);
    } else {
      words.push_back(word == message_name_ ? "message" : word);
    }
  }

  void write_output(const Words& words) {
    for (const std::string& word : words) {
      if (word.starts_with('\''))
        write(word.substr(1, word.size() - 2));
      else if (word != "+" && word != "~")
        write(kOpen + word + kClose);
    }
  }

  void write_statement(Words words) {
    const std::string keyword = words.empty() ? "" : words[0];
    // These mark the assistant's part, and write nothing.
    if (keyword == "generation" || keyword == "endgeneration") return;
    if (keyword == "for" && words.size() == 4 && words[3] == "messages")
      message_name_ = std::exchange(words[1], "message");
    std::string argument;
    for (std::size_t i = 1; i < words.size(); ++i)
      argument.append(i > 1 ? " " : "").append(words[i]);
    if (dead_depth_ > 0) {
      if (keyword == "if") ++dead_depth_;
      if (keyword == "endif" || (dead_depth_ == 1 && (keyword == "elif" || keyword == "else")))
        --dead_depth_;
    }
    write(kOpen + ("%" + keyword) + " " + argument + kClose);
    if (dead_depth_ == 0 && (keyword == "if" || keyword == "elif") &&
        std::ranges::count(kNeverTrue, argument) > 0)
      dead_depth_ = 1;
  }

  std::string_view rest_;
  std::string message_name_;
  /// How many `if`s deep it is in a branch that never runs.
  int dead_depth_ = 0;
};

/// Takes the text out of a whole system turn in ChatML, if the template has one.
std::optional<std::string> extract_system_prompt(std::string& canonical) {
  constexpr std::string_view kStart = "<|im_start|>system\n", kEnd = "<|im_end|>";
  for (std::size_t at = canonical.find(kStart); at != std::string::npos;
       at = canonical.find(kStart, at)) {
    at += kStart.size();
    std::size_t end = at;
    while (end < canonical.size() && canonical[end] != kOpen &&
           canonical.compare(end, 2, "<|") != 0)
      ++end;
    if (canonical.compare(end, kEnd.size(), kEnd) != 0) continue;
    std::string prompt = canonical.substr(at, end - at);
    canonical.erase(at, end - at);
    return prompt;
  }
  return std::nullopt;
}

[[noreturn]] void refuse(const std::string& cause) {
  throw std::runtime_error(cause +
                           ". If you know its format, name that with --chat-format: one of " +
                           std::string(kChatFormats) + ".");
}

}  // namespace

ChatTemplate recognise_template(std::string_view jinja) {
  if (jinja.empty()) refuse("the model has no chat template, and may not be made for chat");
  std::string canonical = CanonicalForm(replaced(jinja, "\r\n", "\n")).result;
  std::optional<std::string> system_prompt = extract_system_prompt(canonical);
  const std::string hash = common::digest("SHA256", canonical).substr(0, 16);
  for (const auto& [known, style] : kKnownTemplates)
    if (known == hash) return {style, std::move(system_prompt)};
  refuse("the model's chat template (" + hash + ") is unknown");
}

ChatTemplate template_named(std::string_view name) {
  std::string_view rest = kChatFormats;
  for (int style = 0; !rest.empty(); ++style) {
    const std::string_view first = rest.substr(0, rest.find(','));
    if (first == name) return {static_cast<ChatStyle>(style)};
    rest.remove_prefix(std::min(rest.size(), first.size() + 2));
  }
  throw std::invalid_argument("--chat-format must be one of " + std::string(kChatFormats) +
                              ", not '" + std::string(name) + "'.");
}

}  // namespace text
