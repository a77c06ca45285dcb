#pragma once

// Fine-tuning by low-rank adapters (Hu and others, 2021). See docs/training.md.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `add_lora`.
struct LoraOptions {
  std::int64_t rank = 8;
  /// The adapters' results are scaled by `alpha / rank`. Left out, it is the rank.
  std::optional<double> alpha{};
  /// The layers' paths or their endings, such as "q_proj". Left out, all `Linear` layers.
  std::vector<std::string> targets{};
};

/// Freezes the model, and gives those `Linear` layers `lora_a`, `lora_b` and `lora_scale`. Until
/// they are trained, the results stay the same. Returns the new parameters, for an optimiser.
std::vector<Parameter> add_lora(Module& model, const LoraOptions& options = {});

/// The options of `merge_lora`.
struct MergeLoraOptions {
  /// Whether a quantised or half-precision weight is rounded to its format or dtype again, and does
  /// not become float32. That loses the changes that are small beside its step, which may be most.
  bool requantize = false;
};

/// Adds each adapter to its layer's weight, and removes it. The sum is a new, frozen parameter, so
/// whatever was tied to the old one keeps its values.
void merge_lora(Module& model, const MergeLoraOptions& options = {});

}  // namespace frit::nn
#pragma GCC visibility pop
