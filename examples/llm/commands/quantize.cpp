#include "commands.hpp"
#include "options.hpp"

namespace llm {

void quantize(int count, char** words) {
  cxxopts::Options options = command_options(
      "quantize", "Writes a model as one GGUF file, with any adapter merged into it.");
  options.positional_help("OUTPUT.gguf")
      .add_options()                                               //
      ("out", "The file to write", cxxopts::value<std::string>())  //
      ("format", "One of " + Recipe::names() + ". By default q8_0, or with --adapter, f16",
       cxxopts::value<std::string>())                              //
      ("pure", "Give no matrix more bits, not even the output's")  //
      ("force", "Replace an older file");
  options.parse_positional("out");
  const Given given = parse_command_line(options, count, words);
  const Recipe recipe = chosen_recipe(given, given.count("adapter") > 0, given["pure"].as<bool>());
  require(given, "out", "the file to write");
  const fs::path path = output_path(given, "out", ".gguf");
  write_model(Loaded(given), path, recipe);
}

}  // namespace llm
