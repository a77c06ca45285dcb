#include "tuning.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "common/digest.hpp"
#include "frit/memory.hpp"

namespace llm {
namespace {

namespace optim = frit::optim;

/// Conversations share a pass up to so many tokens, so memory does not grow with the batch.
constexpr std::size_t kPassTokens = 512;

using Conversations = std::vector<const text::Conversation*>;

/// Calls `use` with the losses of some passes, which add up to the mean over all replies' tokens.
void for_each_loss(const Model& model, const Conversations& conversations,
                   const std::function<void(const Tensor&)>& use) {
  std::int64_t all_targets = 0;
  for (const text::Conversation* each : conversations)
    all_targets += std::count(each->is_reply.begin() + 1, each->is_reply.end(), true);
  for (auto next = conversations.begin(); next != conversations.end();) {
    std::vector<Segment> batch;
    Tokens rows, targets;
    std::size_t length = 0;
    do {
      const auto& [tokens, is_reply] = **next++;
      batch.push_back({std::span(tokens).first(tokens.size() - 1)});
      for (std::size_t i = 1; i < tokens.size(); ++i, ++length) {
        if (!is_reply[i]) continue;
        rows.push_back(static_cast<std::int64_t>(length));
        targets.push_back(tokens[i]);
      }
    } while (next != conversations.end() && length + (*next)->tokens.size() <= kPassTokens);
    const Tensor logits = model.logits(model(batch, frit::asarray(rows)));
    use(nn::cross_entropy(logits, frit::asarray(targets), {.reduction = nn::Reduction::kSum}) /
        all_targets);
  }
}

optim::AdamW adapt(Model& model, const TuningOptions& options, std::int64_t steps) {
  frit::random::seed(options.seed);
  const std::int64_t rising = steps / 20;
  const double peak = options.peak_rate;
  return optim::AdamW(nn::add_lora(model, options.lora),
                      {.lr = optim::warm_up(rising, optim::cosine(peak, steps - rising, peak / 10)),
                       .weight_decay = 0});
}

std::string digest_of(const Tensor& x) {
  const frit::Memory memory = compact_memory_of(x);
  return common::digest("SHA256", {static_cast<const char*>(memory.data),
                                   static_cast<std::size_t>(x.size()) * size_of(x.dtype())});
}

std::string digest_of(const Model& model) {
  std::ostringstream all;
  for (const auto& [key, value] : to_gguf(model.config)) all << key << value;
  for (const float divisor : model.config.rotary.divisors) all << divisor << ' ';
  for (const nn::Parameter& each : model.parameters())
    all << digest_of(each.quantized() != nullptr ? each.quantized()->bytes() : *each);
  return common::digest("SHA256", all.str());
}

std::string digest_of(const Dataset& dataset) {
  std::string all;
  for (const auto& [tokens, is_reply] : dataset)
    all += nlohmann::json::array({tokens, is_reply}).dump();
  return common::digest("SHA256", all);
}

}  // namespace

Tuning::Tuning(Model& model, const Dataset& dataset, const TuningOptions& options)
    : model_(model),
      dataset_(dataset),
      model_digest_(digest_of(model)),
      data_digest_(digest_of(dataset)),
      batches_({frit::arange(std::ssize(dataset))}, options.batch_size, {.seed = options.seed}),
      all_steps_(options.epochs * batches_.size()),
      optimizer_(adapt(model, options, all_steps_)) {}

double Tuning::step() {
  Conversations batch;
  for (const std::uint64_t number : batches_.next()[0].to_vector<std::uint64_t>())
    batch.push_back(&dataset_[number]);
  frit::Gradients gradients;
  double loss = 0;
  for_each_loss(model_, batch, [&](const Tensor& part) {
    gradients += backward(part);
    loss += part.item<double>();
  });
  const auto norm = nn::clip_grad_norm(gradients, optimizer_.parameters(), 1).item<double>();
  if (!std::isfinite(loss + norm)) {
    throw std::runtime_error("the loss is no longer finite, at step " +
                             std::to_string(steps() + 1) + ". Start again with a lower --lr.");
  }
  optimizer_.step(gradients);
  training_losses.emplace_back(steps(), loss);
  return loss;
}

void Tuning::validate(const Dataset& dataset) {
  const frit::no_grad untracked;
  Conversations all;
  for (const text::Conversation& each : dataset) all.push_back(&each);
  double loss = 0;
  for_each_loss(model_, all, [&](const Tensor& part) { loss += part.item<double>(); });
  validation_losses.emplace_back(steps(), loss);
}

// A checkpoint has the values of the optimiser's parameters that its module lacks. With an empty
// module, those are the adapters.
void Tuning::save(const std::filesystem::path& path, frit::Metadata notes) const {
  notes["model_digest"] = model_digest_;
  notes["data_digest"] = data_digest_;
  notes["losses"] = nlohmann::json::array({training_losses, validation_losses}).dump();
  nn::save_checkpoint(path, nn::Module(), optimizer_,
                      {.batches = &batches_, .metadata = std::move(notes)});
}

void Tuning::load(const std::filesystem::path& path) {
  const frit::Metadata notes = frit::load_metadata(path);
  const auto refuse = [&](const char* what) {
    throw std::runtime_error("'" + path.string() + "' was trained " + what +
                             ". Give the run its own, or start another with a new --out.");
  };
  if (notes.text("model_digest") != model_digest_) refuse("with another model");
  if (notes.text("data_digest") != data_digest_)
    refuse("on other conversations, or in another chat format");
  nn::Module nothing;
  nn::load_checkpoint(path, nothing, optimizer_, {.batches = &batches_});
  const nlohmann::json losses = nlohmann::json::parse(notes.text("losses"));
  losses.at(0).get_to(training_losses);
  losses.at(1).get_to(validation_losses);
}

}  // namespace llm
