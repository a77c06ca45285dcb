#pragma once

// Choosing a language model's next token.

#include <cstdint>

#include "frit/random.hpp"

namespace common {

struct Sampling {
  /// With 0, the likeliest token is always taken.
  double temperature = 1;
  /// Only so many of the likeliest are drawn from; with 0, all.
  std::int64_t top_k = 0;
  /// Of those, only the fewest that have this probability together.
  double top_p = 1;
};

/// A token, drawn by the scores of all.
std::int64_t draw(const frit::Tensor& logits, const Sampling& sampling,
                  frit::random::Generator generator = frit::random::default_generator());

}  // namespace common
