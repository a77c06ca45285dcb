#pragma once

// A run of LoRA that can be stopped and resumed.

#include <filesystem>
#include <string>
#include <vector>

#include "common/loss_curve.hpp"
#include "dataset.hpp"
#include "frit/optim.hpp"
#include "llm/model/model.hpp"

namespace llm {

/// All that decides a run's course, besides its model and its data.
struct TuningOptions {
  nn::LoraOptions lora;
  std::int64_t epochs = 0, batch_size = 0;
  double peak_rate = 0;
  std::uint64_t seed = 0;
};

class Tuning {
 public:
  /// Adds adapters to the model. That and the dataset must outlive the run.
  Tuning(Model& model, const Dataset& dataset, const TuningOptions& options);

  /// Takes a step, and returns the mean loss on the batch's replies before it.
  double step();
  std::int64_t steps() const { return optimizer_.steps(); }
  std::int64_t all_steps() const { return all_steps_; }

  /// Adds the mean loss on these to `validation_losses`.
  void validate(const Dataset& dataset);

  /// The file has no frozen weights. `notes` go into its metadata.
  void save(const std::filesystem::path& path, frit::Metadata notes) const;
  /// Throws if the run had another model or other data.
  void load(const std::filesystem::path& path);

  common::Series training_losses, validation_losses;

 private:
  const Model& model_;
  const Dataset& dataset_;
  std::string model_digest_, data_digest_;
  nn::Batches batches_;
  std::int64_t all_steps_;
  frit::optim::AdamW optimizer_;
};

}  // namespace llm
