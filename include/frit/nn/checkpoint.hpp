#pragma once

// All that a training run needs to go on with the same bits, in one safetensors file.

#include <filesystem>
#include <optional>

#include "frit/io.hpp"
#include "frit/nn/batches.hpp"
#include "frit/nn/module.hpp"
#include "frit/optim.hpp"
#include "frit/random.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `save_checkpoint`.
struct SaveCheckpointOptions {
  /// If given, its place in the data is saved too.
  const Batches* batches = nullptr;
  /// Left out, it is the default one.
  std::optional<random::Generator> generator{};
  /// Text of the user's own.
  Metadata metadata{};
  /// If given, its scale is saved too.
  const optim::GradScaler* scaler = nullptr;
};

/// Writes the model's, the optimiser's and the generator's state, as `save` does. The optimiser's
/// goes by the parameters' paths in the model, and has the values of those that the model lacks.
/// With a sharded optimiser, all ranks call it, and the first writes the whole state.
void save_checkpoint(const std::filesystem::path& path, const Module& model,
                     const optim::Optimizer& optimizer, const SaveCheckpointOptions& options = {});

/// The options of `load_checkpoint`.
struct LoadCheckpointOptions {
  /// If given, it goes on from the place that was saved.
  Batches* batches = nullptr;
  /// Left out, it is the default one.
  std::optional<random::Generator> generator{};
  /// If given, it takes the scale that was saved.
  optim::GradScaler* scaler = nullptr;
};

/// Restores all of that, or after an error none of it. Returns the user's metadata.
Metadata load_checkpoint(const std::filesystem::path& path, Module& model,
                         optim::Optimizer& optimizer, const LoadCheckpointOptions& options = {});

}  // namespace frit::nn
#pragma GCC visibility pop
