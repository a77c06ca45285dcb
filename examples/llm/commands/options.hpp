#pragma once

// What the subcommands share: the model that they name, and the files that they read and write.

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "llm/model/conversion.hpp"
#include "llm/model/weights.hpp"
#include "text/chat_format.hpp"

namespace llm {

namespace fs = std::filesystem;
using Given = cxxopts::ParseResult;

inline constexpr std::int64_t kPlenty = 1'000'000'000;

/// A subcommand's options, starting with `--model`, and `--adapter` if it takes that.
cxxopts::Options command_options(const std::string& name, const std::string& summary,
                                 bool takes_adapter = true);

/// If the option is missing, the error says what to name.
void require(const Given& given, const std::string& name, const std::string& what);

/// All the values of an option that may be repeated, as typed: cxxopts would split them at commas.
std::vector<std::string> each_given(const Given& given, const std::string& name);

/// A model with what it was made from.
struct Loaded {
  /// That of `--model`, with any `--adapter`.
  explicit Loaded(const Given& given);
  explicit Loaded(std::string model_name);

  /// Throws if it has tokens that the model lacks.
  text::Tokenizer load_tokenizer() const;

  std::string name;
  Weights weights;
  Model model;
};

/// The path that the option names, if a file with that ending can be made there. An older one needs
/// `--force`, and must not be an input.
fs::path output_path(const Given& given, const std::string& option, const std::string& ending);

/// By `--format`. Left out, that is q8_0, or f16 if an adapter is merged in. It warns of a format
/// that may round the adapter's changes away.
Recipe chosen_recipe(const Given& given, bool merges, bool is_pure = false);

/// Writes the model as a GGUF file, and shows progress. That uses the model up.
void write_model(Loaded loaded, const fs::path& path, const Recipe& recipe);

/// A text file as UTF-8. If it had another encoding, it says so.
std::string read_utf8(const Given& given, const fs::path& path);
/// Adds the `--encoding` that it follows.
void add_encoding_option(cxxopts::Options& options);

/// The model's own, unless `--chat-format` names another.
text::ChatFormat chat_format(const Given& given, const text::Tokenizer& tokenizer,
                             const std::string& date = text::today());
void add_chat_format_option(cxxopts::Options& options);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Says every few seconds how much of a long job is done.
class Progress {
 public:
  explicit Progress(const char* unit) : unit_(unit) {}
  void operator()(std::size_t done, std::size_t total);

 private:
  const char* unit_;
  Stopwatch since_report_;
};

}  // namespace llm
