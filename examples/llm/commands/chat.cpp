#include <unistd.h>

#include "commands.hpp"
#include "completion.hpp"
#include "interruption.hpp"
#include "text/chat_format.hpp"

namespace llm {
namespace {

Given parse_chat(int count, char** words) {
  cxxopts::Options options =
      command_options("chat", "Talks with a model. Each line of input is a message.");
  options.add_options()("system", "Instructions for the model, in place of its usual ones",
                        cxxopts::value<std::string>());
  add_chat_format_option(options);
  add_drawing_options(options, "1000");
  return parse_command_line(options, count, words);
}

class Chat {
 public:
  explicit Chat(const Given& given)
      : drawing_(given), loaded_(given), format_(chat_format(given, tokenizer_)) {
    drawing_.stop_tokens = format_.stop_tokens();
    if (given.count("system") > 0)
      messages_.push_back({"system", given["system"].as<std::string>()});
  }

  /// Prints the reply. After an error, the conversation is as it was.
  void answer(const std::string& line) {
    std::vector<text::Message> messages = messages_;
    messages.push_back({"user", line});
    sequence_.assign(format_.encode(messages, true).tokens);
    Completion reply{&sequence_, generator_, {tokenizer_, true}};
    const Interruption interruption;
    std::size_t printed = 0;
    const Speed speed = complete(loaded_.model, {&reply, 1}, drawing_, [&] {
      std::cout << std::string_view(reply.text).substr(std::exchange(printed, reply.text.size()));
      const bool goes_on = !reply.is_done && interruption.signal() == 0;
      std::cout << (goes_on ? "" : "\n") << std::flush;
      return goes_on;
    });
    if (interruption.signal() == SIGTERM) std::raise(SIGTERM);
    if (reply.drawn == drawing_.most_tokens) std::cerr << "[the reply has reached --tokens]\n";
    speed.print();
    messages.push_back({"assistant", reply.text});
    messages_ = std::move(messages);
  }

 private:
  Drawing drawing_;
  Loaded loaded_;
  text::Tokenizer tokenizer_ = loaded_.load_tokenizer();
  text::ChatFormat format_;
  frit::random::Generator generator_ = drawing_.new_generator();
  Sequence sequence_{loaded_.model, {}, drawing_.most_tokens};
  std::vector<text::Message> messages_;
};

}  // namespace

void chat(int count, char** words) {
  Chat chat(parse_chat(count, words));
  const bool is_typed = isatty(STDIN_FILENO) != 0;
  if (is_typed) std::cerr << "Type a message. Ctrl-C stops a reply, and Ctrl-D ends the chat.\n";
  for (std::string line; std::cerr << (is_typed ? "\n> " : ""), std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    try {
      chat.answer(line);
    } catch (const std::exception& error) {
      if (!is_typed) throw;
      std::cerr << "llm: " << error.what() << " That message was left out.\n";
    }
  }
  if (is_typed) std::cerr << '\n';
}

}  // namespace llm
