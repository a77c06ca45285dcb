#pragma once

// Rotary position embeddings, with the scalings that stretch a model's context.

#include <cstdint>
#include <vector>

#include "frit/tensor.hpp"

namespace llm {

struct Rotary {
  enum class Scaling : std::uint8_t { kNone, kLinear, kYarn };

  /// Before scaling, pair `i` of a head turns by `base^(-2 i / width)` radians for each position.
  double base = 10000;
  /// Whether a pair is two neighbours, as in Llama's GGUF files, or one feature from each half.
  bool interleaved = false;
  /// If there are any, each pair is slowed by its own. Llama 3 scales in this way.
  std::vector<float> divisors{};

  /// Linear scaling slows all pairs by `factor`. YaRN slows those that turn less than `beta_slow`
  /// times within the `original_context`, and spares those that turn more than `beta_fast` times.
  Scaling scaling = Scaling::kNone;
  double factor = 1, beta_fast = 32, beta_slow = 1;
  std::int64_t original_context = 0;
  /// Queries and keys are multiplied by it.
  double magnitude = 1;
};

/// Llama 3's divisors: `factor` for the pairs that turn less than `low` times within the original
/// context, and 1 for those that turn more than `high` times.
std::vector<float> llama3_divisors(double base, std::int64_t width, double factor, double low,
                                   double high, std::int64_t original_context);

/// The magnitude that YaRN's authors advise.
double yarn_magnitude(double factor);

/// The radians for each position, by feature of a head. They are negative for the first of a pair.
frit::Tensor turning_rates(const Rotary& rotary, std::int64_t width);

/// The cosines and sines for some positions, which all layers share.
class Turns {
 public:
  Turns(const Rotary& rotary, const frit::Tensor& rates, const std::vector<float>& positions);

  /// Turns the heads of `x`, which has a row for each position. The result is to be reshaped.
  frit::Tensor operator()(const frit::Tensor& x) const;

 private:
  frit::Tensor cosines_, sines_;
  std::int64_t pair_axis_;
};

}  // namespace llm
