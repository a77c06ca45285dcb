#include <array>
#include <cstdio>
#include <sstream>

#include "commands.hpp"
#include "common/resuming.hpp"
#include "interruption.hpp"
#include "llm/model/adapter.hpp"
#include "llm/tuning/tuning.hpp"
#include "options.hpp"

namespace llm {
namespace {

constexpr std::array<common::Setting, 7> kSettings{{
    {"epochs", "How often to go through the conversations", "3"},
    {"batch", "The conversations in a step", "4"},
    {"lr", "The highest learning rate", "0.0005"},
    {"rank", "The adapters' rank", "8"},
    {"alpha", "The adapters' results are scaled by alpha / rank", "16"},
    {"targets", "The layers that get adapters",
     "attn_q,attn_k,attn_v,attn_output,ffn_gate,ffn_up,ffn_down"},
    {"seed", "Decides the adapters' first values and the order", "0"},
}};

Given parse_finetune(int count, char** words) {
  cxxopts::Options options = command_options(
      "finetune",
      "Trains LoRA adapters on the assistant's replies in a file of JSON Lines, each like\n"
      R"({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]})",
      false);
  options.positional_help("DATA.jsonl")
      .add_options()                                                                   //
      ("data", "The conversations", cxxopts::value<std::string>())                     //
      ("validation", "Others, to measure the loss on", cxxopts::value<std::string>())  //
      ("out", "The folder for adapter.gguf, checkpoint.safetensors and loss.svg",
       with_default("llm-run"))                                                        //
      ("resume", "Go on from that checkpoint, with the recipe that it has")            //
      ("save-every", "The steps from one checkpoint to the next", with_default("50"))  //
      ("stop-at", "Save and stop after this step, to resume later",
       cxxopts::value<std::string>())  //
      ("merge", "At the end, write the model with the adapters merged in to this GGUF file",
       cxxopts::value<std::string>())                                         //
      ("format", "That file's format, as for quantize", with_default("f16"))  //
      ("force", "Replace an older one");
  add_chat_format_option(options);
  add_encoding_option(options);
  common::add_settings(options, kSettings);
  options.parse_positional("data");
  return parse_command_line(options, count, words);
}

TuningOptions to_tuning_options(const frit::Metadata& settings) {
  const auto number = [&]<typename T>(const char* name, T least, T most) {
    return in_range(name, settings.text(name), least, most);
  };
  TuningOptions options{
      .lora = {.rank = number("rank", 1, 1024), .alpha = number("alpha", 1e-3F, 1e6F)},
      .epochs = number("epochs", 1, 1'000'000),
      .batch_size = number("batch", 1, 1'000'000),
      .peak_rate = number("lr", 0.0, 1000.0),
      .seed = number("seed", std::uint64_t{0}, std::uint64_t{UINT64_MAX})};
  std::istringstream targets(settings.text("targets"));
  for (std::string each; std::getline(targets, each, ',');) options.lora.targets.push_back(each);
  return options;
}

/// The files that a run writes.
struct RunFiles {
  fs::path folder;
  fs::path checkpoint = folder / "checkpoint.safetensors", adapter = folder / "adapter.gguf",
           curve = folder / "loss.svg";

  /// Makes the folder. It finds now what would otherwise fail after the training, or lose a file.
  void prepare(const Given& given) const {
    if (!given["resume"].as<bool>() && fs::exists(adapter))
      throw std::runtime_error("'" + adapter.string() +
                               "' is there already. Choose another --out.");
    fs::create_directories(folder);
    if (given.count("merge") == 0) return;
    const fs::path merged = given["merge"].as<std::string>();
    if (fs::weakly_canonical(merged) == fs::weakly_canonical(adapter))
      throw std::invalid_argument("--merge must not name the run's own adapter.gguf.");
    output_path(given, "merge", ".gguf");
  }
};

struct Schedule {
  std::int64_t last_step, save_interval;
};

/// Takes steps up to the last or to a Ctrl-C, and saves on the way and then. Returns the signal
/// that stopped it, or 0.
int train(Tuning& tuning, const Dataset& validation, const Schedule& schedule,
          const std::function<void()>& save) {
  const Interruption interruption;
  // Ctrl-C also ends a program that reads the output, such as tee.
  std::signal(SIGPIPE, SIG_IGN);
  while (tuning.steps() < schedule.last_step && interruption.signal() == 0) {
    const Stopwatch stopwatch;
    const double loss = tuning.step();
    std::printf("step %lld of %lld   loss %.6f   %.1f s", static_cast<long long>(tuning.steps()),
                static_cast<long long>(tuning.all_steps()), loss, stopwatch.seconds());
    const bool is_due = tuning.steps() % schedule.save_interval == 0;
    if (!validation.empty() && (is_due || tuning.steps() == tuning.all_steps())) {
      tuning.validate(validation);
      std::printf("   validation loss %.6f", tuning.validation_losses.back().second);
    }
    std::cout << '\n' << std::flush;
    if (is_due && tuning.steps() < schedule.last_step) save();
  }
  save();
  return interruption.signal();
}

}  // namespace

void finetune(int count, char** words) {
  const Given given = parse_finetune(count, words);
  require(given, "data", "a file of conversations");
  const fs::path data = given["data"].as<std::string>();
  const RunFiles files{given["out"].as<std::string>()};
  const frit::Metadata settings = common::settings_for(given, kSettings, files.checkpoint);
  const TuningOptions options = to_tuning_options(settings);
  const Recipe recipe = chosen_recipe(given, given.count("merge") > 0);
  const auto interval = in_range<std::int64_t>(given, "save-every", 1, kPlenty);

  Loaded loaded(given);
  // With today's date in its tokens, a run could not be resumed tomorrow.
  const text::ChatFormat format = chat_format(given, loaded.load_tokenizer(), text::kUsualDate);
  const auto read = [&](const std::string& path) {
    return parse_dataset(read_utf8(given, path), path, format, loaded.model.config.context);
  };
  const Dataset dataset = read(data);
  const Dataset validation =
      given.count("validation") > 0 ? read(given["validation"].as<std::string>()) : Dataset();
  Tuning tuning(loaded.model, dataset, options);
  if (given["resume"].as<bool>()) tuning.load(files.checkpoint);
  const std::int64_t last = given.count("stop-at") > 0
                                ? in_range<std::int64_t>(given, "stop-at", 1, tuning.all_steps())
                                : tuning.all_steps();
  files.prepare(given);

  std::size_t tokens = 0;
  for (const text::Conversation& each : dataset) tokens += each.tokens.size();
  std::cout << dataset.size() << " conversations with " << tokens << " tokens\n" << std::flush;
  const int signal = train(tuning, validation, {last, interval}, [&] {
    tuning.save(files.checkpoint, settings);
    save_adapter(files.adapter, loaded.model, *options.lora.alpha);
    common::write_loss_curve(files.curve, "Fine-tuning on " + data.filename().string(), "token",
                             tuning.training_losses, tuning.validation_losses);
  });
  const bool is_finished = tuning.steps() == tuning.all_steps();
  std::cout << "saved. To use it, add --adapter " << files.adapter.string() << " to a command.\n"
            << (is_finished ? "" : "To go on, run this again with --resume.\n") << std::flush;
  if (signal != 0) std::raise(signal);
  if (is_finished && given.count("merge") > 0)
    write_model(std::move(loaded), given["merge"].as<std::string>(), recipe);
}

}  // namespace llm
