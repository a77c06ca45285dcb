#include <deque>

#include "commands.hpp"
#include "frit/dtype_info.hpp"
#include "frit/joining.hpp"
#include "llm/model/sequence.hpp"
#include "options.hpp"

namespace llm {
namespace {

Tokens read_tokens(const std::string& path, std::int64_t vocabulary) {
  const Tensor tokens = frit::load(path);
  if (tokens.ndim() == 1 && tokens.size() > 0 && is_integer(tokens.dtype())) {
    const Tensor wide = astype(tokens, frit::int64);
    if (min(wide).item<std::int64_t>() >= 0 && max(wide).item<std::int64_t>() < vocabulary)
      return wide.to_vector<std::int64_t>();
  }
  throw std::runtime_error("'" + path + "' must hold one axis of integers from 0 to " +
                           std::to_string(vocabulary - 1) + ".");
}

}  // namespace

void logits(int count, char** words) {
  cxxopts::Options options = command_options(
      "logits",
      "Reads sequences of token ids as one batch, and writes a row of logits for each token, one "
      "sequence after the other.");
  options.positional_help("TOKENS.npy...")
      .add_options()                                                                              //
      ("ids", "A file with one sequence", cxxopts::value<std::vector<std::string>>())             //
      ("out", "The file to write", with_default("logits.npy"))                                    //
      ("chunk", "The most tokens to read at once", with_default(std::to_string(kChunk).c_str()))  //
      ("force", "Replace an older file");
  options.parse_positional("ids");
  const Given given = parse_command_line(options, count, words);
  require(given, "ids", "a file of token ids");
  const auto chunk = in_range<std::int64_t>(given, "chunk", 1, kPlenty);
  const fs::path out = output_path(given, "out", ".npy");

  const Loaded loaded(given);
  std::deque<Sequence> sequences;
  std::vector<Sequence*> batch;
  for (const std::string& path : each_given(given, "ids")) {
    batch.push_back(
        &sequences.emplace_back(loaded.model, read_tokens(path, loaded.model.config.vocabulary)));
  }
  std::vector<Tensor> rows;
  predict(
      loaded.model, batch, Positions::kAll,
      [&](std::size_t /*sequence*/, const Tensor& some) { rows.push_back(some); }, chunk);
  frit::save(out, concat(rows));
}

}  // namespace llm
