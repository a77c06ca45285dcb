#include "completion.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "frit/index.hpp"

namespace llm {
namespace {

/// Throws `std::length_error` if the text would go on past the context.
void draw_next(Completion& completion, const Tensor& logits, const Drawing& drawing) {
  const std::int64_t token = draw(logits, drawing.sampling, completion.generator);
  const bool stops = std::ranges::count(drawing.stop_tokens, token) > 0;
  if (!stops) completion.text += completion.decoder.add(token);
  completion.is_done = ++completion.drawn == drawing.most_tokens || stops;
  if (!completion.is_done) completion.sequence->push_back(token);
}

}  // namespace

void add_drawing_options(cxxopts::Options& options, const char* most_tokens) {
  options.add_options("Sampling")                                      //
      ("tokens", "The most tokens to add", with_default(most_tokens))  //
      ("temperature", "Higher is wilder; 0 always takes the likeliest token",
       with_default("0.6"))                                                                  //
      ("top-k", "Draw from so many of the likeliest tokens; 0 for all", with_default("40"))  //
      ("top-p", "Of those, from the fewest with this probability together",
       with_default("0.9"))  //
      ("seed", "Makes the text the same on each run", cxxopts::value<std::string>());
}

Drawing::Drawing(const Given& given)
    : sampling{in_range(given, "temperature", 0.0, 100.0),
               in_range<std::int64_t>(given, "top-k", 0, kPlenty),
               in_range(given, "top-p", 0.0, 1.0)},
      most_tokens(in_range<std::int64_t>(given, "tokens", 1, kPlenty)) {
  if (given.count("seed") > 0) seed = in_range<std::uint64_t>(given, "seed", 0, UINT64_MAX);
}

frit::random::Generator Drawing::new_generator() const {
  return seed ? frit::random::Generator(*seed) : frit::random::Generator();
}

void Speed::print() const {
  std::fprintf(stderr, "[read %lld tokens at %.1f a second", static_cast<long long>(prompt_tokens),
               static_cast<double>(prompt_tokens) / prompt_seconds);
  if (later_tokens > 0) {
    std::fprintf(stderr, ", and then wrote %.1f tokens a second",
                 static_cast<double>(later_tokens) / later_seconds);
  }
  std::fputs("]\n", stderr);
}

Speed complete(const Model& model, std::span<Completion> completions, const Drawing& drawing,
               const std::function<bool()>& show) {
  Speed speed;
  std::exception_ptr full_context;
  std::vector<Completion*> active;
  for (Completion& each : completions) active.push_back(&each);
  for (bool is_first = true; !active.empty(); is_first = false) {
    const Stopwatch stopwatch;
    std::vector<Sequence*> sequences;
    for (const Completion* each : active) {
      sequences.push_back(each->sequence);
      (is_first ? speed.prompt_tokens : speed.later_tokens) += each->sequence->unread();
    }
    predict(model, sequences, Positions::kLast, [&](std::size_t i, const Tensor& logits) {
      try {
        draw_next(*active[i], logits[0], drawing);
      } catch (const std::length_error&) {
        full_context = std::current_exception();
        active[i]->is_done = true;
      }
      if (active[i]->is_done) active[i]->text += active[i]->decoder.finish();
    });
    (is_first ? speed.prompt_seconds : speed.later_seconds) += stopwatch.seconds();
    std::erase_if(active, [](const Completion* each) { return each->is_done; });
    if (!show()) break;
  }
  if (full_context) std::rethrow_exception(full_context);
  return speed;
}

}  // namespace llm
