#include "frit/nn/checkpoint.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

using detail::OptimizerAccess;

/// The metadata's entry that marks a checkpoint, and the format's version.
const char* const kMark = "frit.checkpoint";
const char* const kVersion = "2";

void add_section(TensorDict& file, const std::string& prefix, const TensorDict& section) {
  for (const auto& [name, value] : section) copy_entry(file, prefix + name, section, name);
}

TensorDict section_of(const TensorDict& file, std::string_view prefix) {
  TensorDict section;
  for (const auto& [name, value] : file) {
    if (name.starts_with(prefix)) copy_entry(section, name.substr(prefix.size()), file, name);
  }
  return section;
}

TensorDict state_of(const random::State& state) {
  return {{"seed", state_number(state.seed)}, {"counter", state_number(state.counter)}};
}

/// Format 1 numbers the optimiser's parameters and names none. Its weights are in the order of
/// their declaration, which shows whether the numbers still mean the same.
void check_same_order(const TensorDict& weights, const Module& model,
                      const optim::Optimizer& optimizer) {
  std::set<const Tensor*> trained;
  for (const Parameter& each : optimizer.parameters()) trained.insert(&*each);
  std::map<std::string_view, std::size_t> positions;
  for (const auto& [name, value] : weights) positions.emplace(name, positions.size());
  std::size_t last = 0;
  for (const auto& [name, each] : model.named_parameters()) {
    const auto position = positions.find(name);
    if (!trained.contains(&*each) || position == positions.end()) continue;
    if (std::exchange(last, position->second) <= position->second) continue;
    fail<ValueError>(
        "the model: it declares '{}' later than the saved one did, and format 1 has the "
        "optimiser's state by position. Load the file into the model as it was, and save it again.",
        name);
  }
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
  std::optional<optim::GradScaler> scaler;
  if (options.scaler != nullptr)
    scaler.emplace(*options.scaler).load_state_dict(section_of(file, "scaler."));
  const TensorDict before =
      OptimizerAccess::state_in(model, optimizer, detail::Collected::kOwnPart);
  OptimizerAccess::load_state_in(model, optimizer, section_of(file, "optimizer."));
  try {
    model.load_state_dict(section_of(file, "model."));
  } catch (...) {
    OptimizerAccess::load_state_in(model, optimizer, before);
    throw;
  }
  if (batches) *options.batches = std::move(*batches);
  if (scaler) *options.scaler = std::move(*scaler);
  options.generator.value_or(random::default_generator()).set_state(state);
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Module& model,
                     const optim::Optimizer& optimizer, const SaveCheckpointOptions& options) {
  Metadata metadata = options.metadata;
  if (!metadata.emplace(kMark, kVersion).second)
    fail<ValueError>("save_checkpoint: the metadata's key '{}' is frit's own.", kMark);
  TensorDict file;
  add_section(file, "model.", model.state_dict());
  add_section(file, "optimizer.",
              OptimizerAccess::state_in(model, optimizer, detail::Collected::kOnFirstRank));
  add_section(file, "random.",
              state_of(options.generator.value_or(random::default_generator()).state()));
  if (options.batches != nullptr) add_section(file, "batches.", options.batches->state_dict());
  if (options.scaler != nullptr) add_section(file, "scaler.", options.scaler->state_dict());
  const auto write = [&] { save(path, file, {.metadata = metadata}); };
  const detail::Sharding* sharding = OptimizerAccess::sharding_of(optimizer);
  sharding != nullptr ? sharding->on_first_rank("save_checkpoint", write) : write();
}

Metadata load_checkpoint(const std::filesystem::path& path, Module& model,
                         optim::Optimizer& optimizer, const LoadCheckpointOptions& options) {
  const std::string op = "load_checkpoint '" + path.string() + "'";
  Metadata metadata = load_metadata(path);
  const auto mark = metadata.extract(kMark);
  if (mark.empty())
    fail<ValueError>("{}: save_checkpoint did not write it. For weights, use load_state_dict.", op);
  const std::string& version = mark.mapped();
  const bool is_format_1 = version == "1";
  if (!is_format_1 && version != kVersion)
    fail<ValueError>("{}: its format is version {}. Use a newer frit.", op, version);
  const TensorDict file = load_dict(path, {.device = "cpu"});
  try {
    if (is_format_1) check_same_order(section_of(file, "model."), model, optimizer);
    restore(file, model, optimizer, options);
  } catch (const ValueError& cause) {
    fail<ValueError>("{}: {}", op, cause.what());
  }
  return metadata;
}

}  // namespace frit::nn
