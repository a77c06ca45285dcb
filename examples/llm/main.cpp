// Runs, quantises and fine-tunes language models of the Llama and Qwen families.

#include <array>
#include <iomanip>
#include <string_view>

#include "commands/commands.hpp"
#include "common/command_line.hpp"

namespace {

struct Command {
  std::string_view name, summary;
  void (*run)(int, char**);
};
constexpr std::array<Command, 6> kCommands{{
    {"chat", "talk with a model", llm::chat},
    {"generate", "continue one text or several", llm::generate},
    {"quantize", "write a model as a smaller GGUF file", llm::quantize},
    {"finetune", "teach a model from conversations, with LoRA", llm::finetune},
    {"perplexity", "measure how well a model predicts a text", llm::perplexity},
    {"logits", "write a model's scores for given tokens", llm::logits},
}};

}  // namespace

int main(int count, char** words) {
  const std::string_view name = count > 1 ? words[1] : "";
  for (const Command& command : kCommands) {
    if (command.name == name) return run_program("llm", command.run, count - 1, words + 1);
  }
  const bool wants_help = name == "--help" || name == "-h" || name == "help";
  std::ostream& stream = wants_help ? std::cout : std::cerr;
  if (!wants_help && count > 1) stream << "llm: there is no command '" << name << "'.\n";
  stream << "Runs, quantises and fine-tunes language models of the Llama and Qwen families.\n"
            "Usage: llm COMMAND [OPTION...]\n\n";
  for (const Command& command : kCommands)
    stream << "  " << std::left << std::setw(12) << command.name << command.summary << '\n';
  stream << "\nEach has --help, --model and --device.\n";
  return wants_help ? EXIT_SUCCESS : EXIT_FAILURE;
}
