#pragma once

// A training run that can be stopped and resumed, on one process or several.

#include <filesystem>
#include <string>

#include "common/loss_curve.hpp"
#include "corpus.hpp"
#include "frit/distributed.hpp"
#include "frit/optim.hpp"

namespace gpt {

/// All that decides a run's course, besides its text.
struct Recipe {
  Config config;
  std::int64_t steps = 0, batch_size = 0;
  double peak_rate = 0;
  std::uint64_t seed = 0;
};

class Training {
 public:
  Training(const Corpus& corpus, const Recipe& recipe, const frit::distributed::Group& group);

  /// Takes a step, and returns the whole batch's loss before it.
  double step();
  std::int64_t steps() const { return optimizer_.steps(); }

  /// Adds the loss on the text that is held back, if any is, to `validation_losses`.
  void validate();

  /// Only rank 0 writes. `notes` go into the file's metadata.
  void save(const std::filesystem::path& path, frit::Metadata notes) const;
  void load(const std::filesystem::path& path);

  Model model;
  /// The first has the means over stretches of steps, a thousand or so in a run.
  common::Series training_losses, validation_losses;

 private:
  const Corpus& corpus_;
  Recipe recipe_;
  frit::distributed::Group group_;
  frit::optim::AdamW optimizer_;
  nn::Batches batches_;
};

}  // namespace gpt
