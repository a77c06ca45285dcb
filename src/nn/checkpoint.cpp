#include "frit/nn/checkpoint.hpp"

#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

/// The metadata's entry that marks a checkpoint, and the format's version.
const char* const kMark = "frit.checkpoint";
const char* const kVersion = "1";

void add_section(TensorDict& file, const std::string& prefix, const TensorDict& section) {
  for (const auto& [name, value] : section) file.set(prefix + name, value);
}

TensorDict section_of(const TensorDict& file, std::string_view prefix) {
  TensorDict section;
  for (const auto& [name, value] : file) {
    if (name.starts_with(prefix)) section.set(name.substr(prefix.size()), value);
  }
  return section;
}

TensorDict state_of(const random::State& state) {
  return {{"seed", state_number(state.seed)}, {"counter", state_number(state.counter)}};
}

void restore(const TensorDict& file, Module& model, optim::Optimizer& optimizer,
             const LoadCheckpointOptions& options) {
  const TensorDict draws = section_of(file, "random.");
  Differences(state_of({}), draws).refuse("the generator");
  const random::State state{draws.at("seed").item<std::uint64_t>(),
                            draws.at("counter").item<std::uint64_t>()};
  // A model that differs explains why the rest does, but it is loaded last: that cannot be undone.
  Differences(model.state_dict(), section_of(file, "model.")).refuse("the model");
  std::optional<Batches> batches;
  if (options.batches != nullptr)
    batches.emplace(*options.batches).load_state_dict(section_of(file, "batches."));
  const TensorDict before = optimizer.state_dict();
  optimizer.load_state_dict(section_of(file, "optimizer."));
  try {
    model.load_state_dict(section_of(file, "model."));
  } catch (...) {
    optimizer.load_state_dict(before);
    throw;
  }
  if (batches) *options.batches = std::move(*batches);
  options.generator.value_or(random::default_generator()).set_state(state);
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Module& model,
                     const optim::Optimizer& optimizer, const SaveCheckpointOptions& options) {
  Metadata metadata = options.metadata;
  if (!metadata.emplace(kMark, kVersion).second)
    fail<ValueError>("save_checkpoint", "the metadata's key '", kMark, "' is frit's own.");
  TensorDict file;
  add_section(file, "model.", model.state_dict());
  add_section(file, "optimizer.", optimizer.state_dict());
  add_section(file, "random.",
              state_of(options.generator.value_or(random::default_generator()).state()));
  if (options.batches != nullptr) add_section(file, "batches.", options.batches->state_dict());
  save(path, file, {.metadata = std::move(metadata)});
}

Metadata load_checkpoint(const std::filesystem::path& path, Module& model,
                         optim::Optimizer& optimizer, const LoadCheckpointOptions& options) {
  const std::string op = "load_checkpoint '" + path.string() + "'";
  Metadata metadata = load_metadata(path);
  const auto mark = metadata.extract(kMark);
  if (mark.empty())
    fail<ValueError>(op, "save_checkpoint did not write it. For weights, use load_state_dict.");
  if (mark.mapped() != kVersion)
    fail<ValueError>(op, "its format is version ", mark.mapped(), ". Use a newer frit.");
  const TensorDict file = load_dict(path, {.device = "cpu"});
  try {
    restore(file, model, optimizer, options);
  } catch (const ValueError& cause) {
    fail<ValueError>(op, cause.what());
  }
  return metadata;
}

}  // namespace frit::nn
