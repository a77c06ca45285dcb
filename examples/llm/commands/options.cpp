#include "options.hpp"

#include <unistd.h>

#include <cstdio>
#include <stdexcept>
#include <utility>

#include "common/text_file.hpp"
#include "llm/model/adapter.hpp"

namespace llm {

cxxopts::Options command_options(const std::string& name, const std::string& summary,
                                 bool takes_adapter) {
  cxxopts::Options options("llm " + name, summary);
  options.add_options()(
      "model",
      "A GGUF file, a folder, a name on the Hugging Face Hub, or owner/name/file.gguf there",
      with_default("HuggingFaceTB/SmolLM2-135M-Instruct"));
  if (takes_adapter) {
    options.add_options()("adapter", "The adapter.gguf that finetune wrote for that model",
                          cxxopts::value<std::string>());
  }
  return options;
}

void require(const Given& given, const std::string& name, const std::string& what) {
  if (given.count(name) == 0) throw std::invalid_argument("name " + what + ". See --help.");
}

std::vector<std::string> each_given(const Given& given, const std::string& name) {
  std::vector<std::string> values;
  for (const cxxopts::KeyValue& each : given.arguments()) {
    if (each.key() == name) values.push_back(each.value());
  }
  return values;
}

Loaded::Loaded(const Given& given) : Loaded(given["model"].as<std::string>()) {
  if (given.count("adapter") > 0) load_adapter(given["adapter"].as<std::string>(), model);
}

Loaded::Loaded(std::string model_name)
    : name(std::move(model_name)),
      weights(load_weights(name)),
      model(weights.config, weights.tensors) {}

text::Tokenizer Loaded::load_tokenizer() const {
  text::Tokenizer tokenizer =
      weights.metadata.empty() ? text::Tokenizer::load(name) : text::Tokenizer(weights.metadata);
  if (tokenizer.size() <= model.config.vocabulary) return tokenizer;
  throw std::runtime_error("the tokenizer of '" + name + "' has " +
                           std::to_string(tokenizer.size()) + " tokens, and its model only " +
                           std::to_string(model.config.vocabulary) + ".");
}

fs::path output_path(const Given& given, const std::string& option, const std::string& ending) {
  fs::path path = given[option].as<std::string>();
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument("'" + path.string() + "' " + why);
  };
  if (path.extension() != ending) refuse("must end in " + ending + ".");
  const fs::path folder = fs::absolute(path).parent_path();
  if (!fs::is_directory(folder) || access(folder.c_str(), W_OK) != 0)
    refuse("is not in a folder that exists and can be written.");
  if (!fs::exists(path)) return path;
  for (const cxxopts::KeyValue& each : given.arguments()) {
    std::error_code absent;
    if (each.key() != option && fs::equivalent(each.value(), path, absent))
      refuse("is an input too. Choose another name.");
  }
  if (!given["force"].as<bool>()) refuse("is there already. Add --force, or choose another name.");
  return path;
}

Recipe chosen_recipe(const Given& given, bool merges, bool is_pure) {
  if (given.count("format") == 0) return {merges ? "f16" : "q8_0", is_pure};
  const Recipe recipe(given["format"].as<std::string>(), is_pure);
  if (merges && !recipe.is_fine()) {
    std::cerr << "That format may round away what the adapter has learnt. If it does, take f16, or "
                 "keep the adapter apart.\n";
  }
  return recipe;
}

void write_model(Loaded loaded, const fs::path& path, const Recipe& recipe) {
  frit::Metadata metadata = std::move(loaded.weights.metadata);
  if (metadata.empty())
    metadata = text::Tokenizer::load(loaded.name).metadata(loaded.model.config.vocabulary);
  save_gguf(path, std::move(loaded.model), std::move(metadata), recipe, Progress("tensors"));
  std::printf("wrote %s, of %.1f MB\n", path.c_str(),
              static_cast<double>(fs::file_size(path)) / 1e6);
}

std::string read_utf8(const Given& given, const fs::path& path) {
  const auto [text, encoding] = common::read_text(path, given["encoding"].as<std::string>());
  if (encoding != "UTF-8")
    std::cerr << "'" << path.string() << "' was read as " << encoding << ".\n";
  return common::to_utf8(text);
}

void add_encoding_option(cxxopts::Options& options) {
  options.add_options()("encoding", "The text's encoding, such as UTF-8, if the guess is wrong",
                        with_default(""));
}

text::ChatFormat chat_format(const Given& given, const text::Tokenizer& tokenizer,
                             const std::string& date) {
  return text::ChatFormat(tokenizer, given["chat-format"].as<std::string>(), date);
}

void add_chat_format_option(cxxopts::Options& options) {
  options.add_options()("chat-format",
                        "In place of the model's own: one of " + std::string(text::kChatFormats),
                        with_default(""));
}

void Progress::operator()(std::size_t done, std::size_t total) {
  if (since_report_.seconds() < 3) return;
  std::cerr << done << " of " << total << ' ' << unit_ << '\n';
  since_report_ = {};
}

}  // namespace llm
