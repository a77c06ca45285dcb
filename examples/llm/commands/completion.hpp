#pragma once

// Drawing the rest of one text or of several, which `generate` and `chat` share.

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "common/sampling.hpp"
#include "llm/model/sequence.hpp"
#include "options.hpp"

namespace llm {

/// Adds the options that `Drawing` reads.
void add_drawing_options(cxxopts::Options& options, const char* most_tokens);

struct Drawing {
  explicit Drawing(const Given& given);

  /// Each text has a stream of its own, so that it comes out the same alone or in a batch.
  frit::random::Generator new_generator() const;

  common::Sampling sampling;
  std::int64_t most_tokens;
  std::optional<std::uint64_t> seed;
  Tokens stop_tokens;
};

/// A text while it is drawn.
struct Completion {
  Sequence* sequence;
  frit::random::Generator generator;
  text::Decoder decoder;
  std::string text{};
  std::int64_t drawn = 0;
  bool is_done = false;
};

struct Speed {
  std::int64_t prompt_tokens = 0, later_tokens = 0;
  double prompt_seconds = 0, later_seconds = 0;

  /// On standard error.
  void print() const;
};

/// Draws all the texts as a batch. It calls `show` after each token, and stops if that gives false.
/// If one fills the context, it finishes the others before it throws.
Speed complete(const Model& model, std::span<Completion> completions, const Drawing& drawing,
               const std::function<bool()>& show);

}  // namespace llm
