#include <deque>

#include "commands.hpp"
#include "completion.hpp"
#include "text/chat_format.hpp"

namespace llm {
namespace {

Given parse_generate(int count, char** words) {
  cxxopts::Options options = command_options("generate", "Continues texts, as one batch.");
  options.positional_help("PROMPT...")
      .add_options()                                                                //
      ("prompt", "A text to continue", cxxopts::value<std::vector<std::string>>())  //
      ("file", "A file that holds one more prompt", cxxopts::value<std::string>())  //
      ("chat", "Take each prompt as a user's message, and print the reply")         //
      ("keep-going", "Do not stop where the model ends the text");
  add_chat_format_option(options);
  add_encoding_option(options);
  add_drawing_options(options, "200");
  options.parse_positional("prompt");
  return parse_command_line(options, count, words);
}

/// Prints the texts in order, each as it grows. With several, each has a heading.
class Printer {
 public:
  explicit Printer(std::span<const Completion> completions) : completions_(completions) {}

  bool operator()() {
    for (; current_ < completions_.size(); ++current_) {
      const Completion& each = completions_[current_];
      if (!printed_ && completions_.size() > 1) std::cout << "==> " << current_ + 1 << " <==\n";
      std::cout << std::string_view(each.text).substr(printed_.value_or(0));
      printed_ = each.text.size();
      if (!each.is_done) break;
      std::cout << '\n';
      printed_.reset();
    }
    if (!std::cout.flush()) throw std::runtime_error("the text cannot be written to the output.");
    return true;
  }

 private:
  std::span<const Completion> completions_;
  std::size_t current_ = 0;
  /// How many of the current one's bytes, once it has begun.
  std::optional<std::size_t> printed_;
};

}  // namespace

void generate(int count, char** words) {
  const Given given = parse_generate(count, words);
  Drawing drawing(given);
  std::vector<std::string> prompts = each_given(given, "prompt");
  for (const std::string& path : each_given(given, "file"))
    prompts.push_back(read_utf8(given, path));
  if (prompts.empty()) throw std::invalid_argument("give a prompt. See --help.");

  const Loaded loaded(given);
  const text::Tokenizer tokenizer = loaded.load_tokenizer();
  std::optional<text::ChatFormat> format;
  if (given["chat"].as<bool>()) format = chat_format(given, tokenizer);
  if (!given["keep-going"].as<bool>()) drawing.stop_tokens = tokenizer.stop_tokens();

  std::deque<Sequence> sequences;
  std::vector<Completion> completions;
  for (const std::string& prompt : prompts) {
    Tokens tokens = format ? format->encode({{"user", prompt}}, true).tokens
                           : tokenizer.encode_document(prompt);
    if (tokens.empty()) throw std::invalid_argument("this model needs a prompt that is not empty.");
    completions.push_back(
        {.sequence = &sequences.emplace_back(loaded.model, std::move(tokens), drawing.most_tokens),
         .generator = drawing.new_generator(),
         .decoder = {tokenizer, format || prompt.empty()},
         .text = format ? "" : prompt});
  }
  complete(loaded.model, completions, drawing, Printer(completions)).print();
}

}  // namespace llm
