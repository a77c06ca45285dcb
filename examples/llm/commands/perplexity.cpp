#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "commands.hpp"
#include "frit/functions.hpp"
#include "llm/model/sequence.hpp"
#include "options.hpp"

namespace llm {
namespace {

Given parse_perplexity(int count, char** words) {
  cxxopts::Options options = command_options(
      "perplexity",
      "Measures how well a model predicts a text. Each token but the first is predicted once, from "
      "those before it in its window.");
  options.positional_help("TEXT_FILE")
      .add_options()                                                                       //
      ("text", "The file to predict", cxxopts::value<std::string>())                       //
      ("window", "The tokens in a window; by default 512", cxxopts::value<std::string>())  //
      ("reference", "A model to give the KL divergence from, such as the unquantised one",
       cxxopts::value<std::string>());
  add_encoding_option(options);
  options.parse_positional("text");
  return parse_command_line(options, count, words);
}

/// Sums over the tokens that have been predicted.
struct Scores {
  double loss = 0, divergence = 0, agreements = 0;

  /// Each of the inputs is followed by its target.
  void add(const Model& model, const Model* reference, const Tokens& inputs,
           std::span<const std::int64_t> targets) {
    Sequence own(model, inputs);
    std::optional<Sequence> other;
    if (reference != nullptr) other.emplace(*reference, inputs);
    for (auto next = targets.begin(); next != targets.end();) {
      const Tensor logits = read_chunk(model, own);
      const Tokens labels(next, next + logits.shape()[0]);
      next += std::ssize(labels);
      loss += total(
          nn::cross_entropy(logits, frit::asarray(labels), {.reduction = nn::Reduction::kNone}));
      if (other) compare(logits, read_chunk(*reference, *other));
    }
  }

 private:
  static double total(const Tensor& terms) { return sum(terms).item<double>(); }

  static Tensor read_chunk(const Model& model, Sequence& sequence) {
    return model.logits(model(std::array{sequence.next_segment(kChunk)}));
  }

  void compare(const Tensor& logits, const Tensor& expected) {
    const Tensor truth = log_softmax(expected);
    divergence += total(exp(truth) * (truth - log_softmax(logits)));
    agreements += total(argmax(logits, {.axis = -1}) == argmax(expected, {.axis = -1}));
  }
};

}  // namespace

void perplexity(int count, char** words) {
  const Given given = parse_perplexity(count, words);
  require(given, "text", "a text file");
  const std::string path = given["text"].as<std::string>(), text = read_utf8(given, path);
  const Loaded loaded(given);
  const text::Tokenizer tokenizer = loaded.load_tokenizer();
  const Tokens tokens = tokenizer.encode_document(text);
  if (tokens.size() < 2) throw std::runtime_error("'" + path + "' has too little text to predict.");
  std::int64_t context = loaded.model.config.context;
  std::optional<Loaded> reference;
  if (given.count("reference") > 0) {
    const Config& other = reference.emplace(given["reference"].as<std::string>()).model.config;
    if (other.vocabulary != loaded.model.config.vocabulary ||
        reference->load_tokenizer().encode_document(text) != tokens)
      throw std::runtime_error("the reference has another vocabulary than the model.");
    context = std::min(context, other.context);
  }
  const auto window = static_cast<std::size_t>(
      given.count("window") > 0 ? in_range<std::int64_t>(given, "window", 1, context)
                                : std::min<std::int64_t>(512, context));

  // A model that expects a first token does badly without it, so each window starts with that.
  const Tokens opening = tokenizer.encode_document("");
  const std::size_t predicted = tokens.size() - 1;
  Scores scores;
  Progress progress("tokens");
  for (std::size_t start = 0; start < predicted; start += window) {
    const auto part = std::span(tokens).subspan(start, std::min(window, predicted - start) + 1);
    Tokens inputs(part.begin(), part.end() - 1);
    std::ranges::copy(opening, inputs.begin());
    scores.add(loaded.model, reference ? &reference->model : nullptr, inputs, part.subspan(1));
    progress(start + inputs.size(), predicted);
  }
  const auto size = static_cast<double>(predicted);
  std::printf("perplexity: %.4f over %zu tokens\n", std::exp(scores.loss / size), predicted);
  if (!reference) return;
  std::printf("KL divergence from the reference: %.6f nats a token\n", scores.divergence / size);
  std::printf("same likeliest token: %.2f%%\n", 100 * scores.agreements / size);
}

}  // namespace llm
