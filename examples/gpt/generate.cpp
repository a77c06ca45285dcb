// Continues a text with GPT-2.

#include <chrono>
#include <cstdio>

#include "common/command_line.hpp"
#include "common/hub.hpp"
#include "frit/frit.hpp"
#include "generator.hpp"
#include "pretrained.hpp"
#include "text/tokenizer.hpp"
#include "text/tokenizer_files.hpp"

namespace {

using Clock = std::chrono::steady_clock;

cxxopts::ParseResult parse(int count, char** words) {
  cxxopts::Options options("generate", "Continues a text with GPT-2.");
  options.positional_help("PROMPT").add_options()           //
      ("prompt", "The text to continue", with_default(""))  //
      ("model", "A name on the Hugging Face Hub, such as distilbert/distilgpt2, or a folder",
       with_default("openai-community/gpt2"))                    //
      ("tokens", "The most tokens to add", with_default("100"))  //
      ("temperature", "Higher is wilder; 0 always takes the likeliest token",
       with_default("0.8"))                                                                     //
      ("top-k", "Draw from so many of the likeliest tokens; 0 for all", with_default("40"))     //
      ("top-p", "Of those, from the fewest with this probability together", with_default("1"))  //
      ("seed", "Makes the text the same on each run", cxxopts::value<std::string>())            //
      ("save-scores", "Write the prompt's tokens and their logits to this .safetensors file",
       cxxopts::value<std::string>());
  options.parse_positional("prompt");
  return parse_command_line(options, count, words);
}

void save_scores(const std::string& path, const gpt::Model& model, const gpt::Tokens& prompt) {
  const frit::no_grad untracked;
  const frit::Tensor tokens = frit::asarray(prompt);
  frit::save(path,
             {{"tokens", tokens}, {"logits", model.logits(model(expand_dims(tokens, 0)))[0]}});
}

double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

void run(int count, char** words) {
  const cxxopts::ParseResult given = parse(count, words);
  const auto most = in_range<std::int64_t>(given, "tokens", 0, 1'000'000'000);
  const common::Sampling sampling{in_range(given, "temperature", 0.0, 100.0),
                                  in_range<std::int64_t>(given, "top-k", 0, 1'000'000'000),
                                  in_range(given, "top-p", 0.0, 1.0)};
  if (given.count("seed") > 0)
    frit::random::seed(in_range<std::uint64_t>(given, "seed", 0, UINT64_MAX));
  const auto name = given["model"].as<std::string>(), text = given["prompt"].as<std::string>();

  const gpt::Model model = gpt::load_pretrained(name);
  const text::Tokenizer tokenizer(
      text::read_tokenizer_json(common::find_file(name, "tokenizer.json")));
  if (!tokenizer.eos()) throw std::runtime_error("the tokenizer has no <|endoftext|>.");
  const gpt::Tokens prompt = text.empty() ? gpt::Tokens{*tokenizer.eos()} : tokenizer.encode(text);
  if (std::ssize(prompt) > model.config.context) {
    throw std::invalid_argument("the prompt has " + std::to_string(prompt.size()) +
                                " tokens, and the model sees at most " +
                                std::to_string(model.config.context) + ".");
  }
  if (given.count("save-scores") > 0)
    save_scores(given["save-scores"].as<std::string>(), model, prompt);

  std::cout << text << std::flush;
  gpt::Generator generator(model, prompt, most);
  text::Decoder decoder(tokenizer, /*starts_text=*/text.empty());
  const Clock::time_point start = Clock::now();
  Clock::time_point first = start;
  std::int64_t drawn = 0;
  while (drawn < most) {
    const std::int64_t token = generator.next(sampling);
    if (drawn++ == 0) first = Clock::now();
    if (token == tokenizer.eos()) break;
    std::cout << decoder.add(token) << std::flush;
  }
  std::cout << decoder.finish() << '\n' << std::flush;
  if (drawn < 2) return;
  std::fprintf(stderr, "the prompt's %zu tokens took %.2f s, and then came %.1f tokens a second\n",
               prompt.size(), seconds(first - start),
               static_cast<double>(drawn - 1) / seconds(Clock::now() - first));
}

}  // namespace

int main(int count, char** words) { return run_program("generate", run, count, words); }
