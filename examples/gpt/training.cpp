#include "training.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace gpt {
namespace {

namespace optim = frit::optim;

Model seeded_model(const Recipe& recipe) {
  frit::random::seed(recipe.seed);  // So every rank starts with the same weights.
  return Model(recipe.config);
}

/// Matrices decay, and biases and gains do not.
optim::AdamW make_optimizer(const Model& model, const Recipe& recipe) {
  std::vector<nn::Parameter> matrices, vectors;
  for (const nn::Parameter& each : model.parameters())
    (each->ndim() == 2 ? matrices : vectors).push_back(each);
  const std::int64_t rising = recipe.steps / 20;
  optim::AdamWOptions options{
      .lr = optim::warm_up(
          rising, optim::cosine(recipe.peak_rate, recipe.steps - rising, recipe.peak_rate / 10)),
      .betas = {0.9, 0.99},
      .weight_decay = 0.1};
  optim::AdamW optimizer(matrices, options);
  options.weight_decay = 0;
  optimizer.add_param_group(vectors, options);
  return optimizer;
}

}  // namespace

Training::Training(const Corpus& corpus, const Recipe& recipe,
                   const frit::distributed::Group& group)
    : model(seeded_model(recipe)),
      corpus_(corpus),
      recipe_(recipe),
      group_(group),
      optimizer_(make_optimizer(model, recipe)),
      batches_({corpus.training_starts()}, recipe.batch_size,
               {.drop_last = true, .seed = recipe.seed, .rank = group.rank, .ranks = group.size}) {}

double Training::step() {
  model.train();
  const std::vector<nn::Parameter> parameters = model.parameters();
  const Tensor own_loss = corpus_.loss(model, batches_.next()[0]);
  frit::Gradients gradients = backward(own_loss);
  group_.average_gradients(gradients, parameters);
  nn::clip_grad_norm(gradients, parameters, 1);
  optimizer_.step(gradients);
  const auto loss = group_.all_reduce(own_loss, frit::distributed::Op::kMean).item<double>();
  if (!std::isfinite(loss)) {
    throw std::runtime_error("the loss is no longer finite, at step " + std::to_string(steps()) +
                             ". Start again with a lower --lr.");
  }
  const std::int64_t place = (steps() - 1) % (recipe_.steps / 1000 + 1);
  if (place == 0) training_losses.emplace_back();
  auto& [last_step, average] = training_losses.back();
  last_step = steps();
  average += (loss - average) / static_cast<double>(place + 1);
  return loss;
}

void Training::validate() {
  const Tensor starts = corpus_.validation_starts();
  if (starts.size() == 0) return;
  const frit::no_grad untracked;
  model.eval();
  validation_losses.emplace_back(steps(), corpus_.loss(model, starts).item<double>());
}

void Training::save(const std::filesystem::path& path, frit::Metadata notes) const {
  if (group_.rank != 0) return;
  notes["text"] = corpus_.digest();
  notes["losses"] = nlohmann::json::array({training_losses, validation_losses}).dump();
  nn::save_checkpoint(path, model, optimizer_,
                      {.batches = &batches_, .metadata = std::move(notes)});
}

void Training::load(const std::filesystem::path& path) {
  frit::Metadata notes = frit::load_metadata(path);
  if (notes["text"] != corpus_.digest())
    throw std::runtime_error("'" + path.string() + "' was trained on another text.");
  nn::load_checkpoint(path, model, optimizer_, {.batches = &batches_});
  const nlohmann::json losses = nlohmann::json::parse(notes.text("losses"));
  losses.at(0).get_to(training_losses);
  losses.at(1).get_to(validation_losses);
}

}  // namespace gpt
