// Trains a small GPT on the characters of a text file. Under mpirun, the ranks share each batch.

#include <array>
#include <chrono>
#include <cstdio>

#include "common/command_line.hpp"
#include "common/resuming.hpp"
#include "common/text_file.hpp"
#include "training.hpp"

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::int64_t kPlenty = 1'000'000'000;

constexpr std::array<common::Setting, 9> kSettings{{
    {"steps", "How many steps the whole run takes", "2000"},
    {"batch", "The windows in a step, for all ranks together", "16"},
    {"context", "The characters in a window", "128"},
    {"layers", "The model's depth", "4"},
    {"heads", "Its heads of attention", "4"},
    {"width", "Its features for each character", "128"},
    {"dropout", "The share of activations to drop", "0"},
    {"lr", "The highest learning rate", "0.002"},
    {"seed", "Decides the first weights and the order", "0"},
}};

cxxopts::ParseResult parse(int count, char** words) {
  cxxopts::Options options(
      "train", "Trains a small GPT on a text file. For several processes, start it with mpirun.");
  options.positional_help("TEXT_FILE")
      .add_options()                                                                          //
      ("text", "The file to learn from", cxxopts::value<std::string>())                       //
      ("encoding", "Its encoding, such as UTF-8, if the guess is wrong", with_default(""))    //
      ("out", "The folder for checkpoint.safetensors and loss.svg", with_default("gpt-run"))  //
      ("resume", "Go on from that checkpoint, with the recipe that it has")                   //
      ("save-every", "The steps from one checkpoint to the next", with_default("200"))        //
      ("stop-at", "Save and stop after this step, to resume later",
       cxxopts::value<std::string>())                                   //
      ("prompt", "How the sample at the end starts", with_default(""))  //
      ("sample", "The characters in that sample", with_default("300"));
  common::add_settings(options, kSettings);
  options.parse_positional("text");
  cxxopts::ParseResult given = parse_command_line(options, count, words);
  if (given.count("text") == 0) throw std::invalid_argument("name a text file. See --help.");
  return given;
}

gpt::Recipe to_recipe(const frit::Metadata& settings) {
  const auto number = [&]<typename T>(const char* name, T least, T most) {
    return in_range(name, settings.text(name), least, most);
  };
  const auto count = [&](const char* name, std::int64_t most) {
    return number(name, std::int64_t{1}, most);
  };
  return {.config = {.context = count("context", 1 << 16),
                     .width = count("width", 1 << 16),
                     .layers = count("layers", 1000),
                     .heads = count("heads", 1 << 16),
                     .dropout = number("dropout", 0.0, 0.99)},
          .steps = count("steps", kPlenty),
          .batch_size = count("batch", 1 << 16),
          .peak_rate = number("lr", 0.0, 1000.0),
          .seed = number("seed", std::uint64_t{0}, std::uint64_t{UINT64_MAX})};
}

/// Prints a line now and then.
class Progress {
 public:
  Progress(std::int64_t first, std::int64_t total) : reported_(first), total_(total) {}

  void report(std::int64_t step, double loss, bool is_due) {
    const double seconds = std::chrono::duration<double>(Clock::now() - time_).count();
    if (!is_due && seconds < 2) return;
    std::printf("step %s of %s   loss %.4f   %.0f ms a step\n", std::to_string(step).c_str(),
                std::to_string(total_).c_str(), loss,
                1000 * seconds / static_cast<double>(step - reported_));
    std::fflush(stdout);
    reported_ = step;
    time_ = Clock::now();
  }

 private:
  std::int64_t reported_, total_;
  Clock::time_point time_ = Clock::now();
};

void print_sample(gpt::Model& model, const gpt::Corpus& corpus, const gpt::Tokens& prompt,
                  std::int64_t length) {
  model.eval();
  // The first character of all is the line's end, if the text has no tab.
  gpt::Generator generator(model, prompt.empty() ? gpt::Tokens{0} : prompt, length);
  std::cout << '\n';
  for (const std::int64_t token : prompt) std::cout << corpus.decode(token);
  for (std::int64_t i = 0; i < length; ++i)
    std::cout << corpus.decode(generator.next({.temperature = 0.8})) << std::flush;
  std::cout << '\n';
}

/// With `--device cuda`, each of a machine's ranks takes another GPU.
void choose_device(const cxxopts::ParseResult& given, const frit::distributed::Group& group) {
  if (given.count("device") == 0 || group.size == 1) return;
  const auto name = given["device"].as<std::string>();
  if (name == "cuda") frit::set_default_device(name + ":" + std::to_string(group.local_rank));
}

void run(int count, char** words) {
  const cxxopts::ParseResult given = parse(count, words);
  const frit::distributed::Group group = frit::distributed::init();
  choose_device(given, group);
  const fs::path text = given["text"].as<std::string>(), folder = given["out"].as<std::string>();
  const fs::path checkpoint = folder / "checkpoint.safetensors";
  const frit::Metadata settings = common::settings_for(given, kSettings, checkpoint);
  gpt::Recipe recipe = to_recipe(settings);
  const auto interval = in_range<std::int64_t>(given, "save-every", 1, kPlenty);
  const auto sample = in_range<std::int64_t>(given, "sample", 0, kPlenty);
  const std::int64_t last = given.count("stop-at") > 0
                                ? in_range<std::int64_t>(given, "stop-at", 1, recipe.steps)
                                : recipe.steps;

  const gpt::Corpus corpus(text, given["encoding"].as<std::string>(), recipe.config.context,
                           recipe.batch_size);
  const gpt::Tokens prompt = corpus.encode(common::from_utf8(given["prompt"].as<std::string>()));
  recipe.config.vocabulary = corpus.vocabulary();
  gpt::Training training(corpus, recipe, group);
  if (given["resume"].as<bool>()) training.load(checkpoint);
  const bool speaks = group.rank == 0;
  if (speaks) {
    fs::create_directories(folder);
    std::cout << corpus.size() << " characters of " << corpus.vocabulary() << " kinds, read as "
              << corpus.encoding() << ", on " << group.size << " x "
              << frit::default_device().kind() << '\n';
  }

  Progress progress(training.steps(), recipe.steps);
  while (training.steps() < last) {
    const double loss = training.step();
    const bool saves = training.steps() % interval == 0 || training.steps() == last;
    if (speaks) progress.report(training.steps(), loss, saves || training.steps() == 1);
    if (!speaks || !saves) continue;
    training.validate();
    training.save(checkpoint, settings);
    common::write_loss_curve(folder / "loss.svg", "Training on " + text.filename().string(),
                             "character", training.training_losses, training.validation_losses);
    if (!training.validation_losses.empty())
      std::printf("saved; validation loss %.4f\n", training.validation_losses.back().second);
  }
  if (speaks && sample > 0) print_sample(training.model, corpus, prompt, sample);
}

}  // namespace

int main(int count, char** words) { return run_program("train", run, count, words); }
