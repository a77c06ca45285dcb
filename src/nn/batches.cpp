#include "frit/nn/batches.hpp"

#include <algorithm>

#include "frit/evaluation.hpp"
#include "frit/indexing.hpp"
#include "frit/random.hpp"
#include "internal/seeds.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

constexpr std::string_view kBatchesOp = "Batches";

std::int64_t count_examples(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ValueError>("Batches: it needs a tensor of examples.");
  for (const Tensor& each : tensors) {
    if (each.ndim() == 0 || each.shape()[0] != tensors[0].shape()[0]) {
      fail<ValueError>(
          "Batches: the examples lie along the first axis, so shape {} does not go with {}.",
          each.shape(), tensors[0].shape());
    }
  }
  return tensors[0].shape()[0];
}

void check_shares(std::int64_t batch_size, const BatchOptions& options) {
  if (options.rank < 0 || options.rank >= options.ranks)
    fail<ValueError>("Batches: rank {} is not among {} ranks.", options.rank, options.ranks);
  if (at_least(kBatchesOp, "batch_size", batch_size, 1) % options.ranks != 0) {
    fail<ValueError>("Batches: a batch of {} does not divide among {} ranks.", batch_size,
                     options.ranks);
  }
  if (options.ranks > 1 && options.shuffle && !options.seed)
    fail<ValueError>("Batches: several ranks must shuffle alike. Give them one seed.");
}

// With the user's seed itself, examples that were drawn from that seed would come sorted.
std::uint64_t seed_of_orders(std::optional<std::uint64_t> given) {
  if (given) return internal::derived_seed(internal::StreamUser::kBatches, {*given});
  return random::integers(0, UINT64_MAX, {}, {.dtype = uint64, .device = "cpu"})
      .item<std::uint64_t>();
}

}  // namespace

Batches::Batches(std::vector<Tensor> tensors, std::int64_t batch_size, const BatchOptions& options)
    : tensors_(std::move(tensors)),
      batch_size_(batch_size),
      options_(options),
      examples_(count_examples(tensors_)) {
  check_shares(batch_size, options);
  const bool has_rest = !options.drop_last && examples_ % batch_size > 0;
  size_ = examples_ / batch_size + (has_rest ? 1 : 0);
  if (size_ == 0)
    fail<ValueError>("Batches: {} examples are too few for a batch of {}.", examples_, batch_size);
  eval(tensors_);
  if (options.shuffle) seed_ = seed_of_orders(options.seed);
}

std::int64_t Batches::next_count() const {
  const std::int64_t left = examples_ - taken_, ranks = options_.ranks;
  const bool can_fill_last = position_ + 2 == size_ && left >= 2 * ranks;
  return std::min(batch_size_, can_fill_last ? left - ranks : left);
}

std::vector<Tensor> Batches::next() {
  if (options_.shuffle && !order_.defined()) {
    // Each epoch has a stretch of the seed's stream to itself.
    random::Generator generator(seed_);
    generator.advance(static_cast<std::uint64_t>(epoch_) * static_cast<std::uint64_t>(examples_));
    order_ = random::permutation(examples_, {.device = "cpu", .generator = generator});
  }
  const std::int64_t count = next_count(), rank = options_.rank;
  const std::int64_t dealt = std::max(count, options_.ranks);
  const std::int64_t least = dealt / options_.ranks, larger_shares = dealt % options_.ranks;
  std::vector<std::int64_t> rows(static_cast<std::size_t>(least + (rank < larger_shares ? 1 : 0)));
  const Memory order = options_.shuffle ? compact_memory_of(order_) : Memory();
  std::int64_t cursor = taken_ + rank * least + std::min(rank, larger_shares);
  for (std::int64_t& row : rows) {
    row = cursor++ % examples_;
    if (options_.shuffle) row = static_cast<const std::int64_t*>(order.data)[row];
  }
  // By indices and not by a view, whose start would call for a new plan at each step.
  std::vector<Tensor> batch;
  batch.reserve(tensors_.size());
  for (const Tensor& each : tensors_)
    batch.push_back(index_select(each, asarray(rows, {.device = each.device()})));
  eval(batch);
  taken_ += count;
  if (++position_ == size_) {
    position_ = taken_ = 0;
    ++epoch_;
    order_ = {};
  }
  return batch;
}

std::vector<Tensor> Batches::Loop::next() {
  if (expected_ && *expected_ != batches_->looped_) {
    fail<ValueError>(
        "Batches: another loop has taken batches from this loop's epoch. Give the inner loop a "
        "Batches of its own.");
  }
  if (batches_->epoch_ != epoch_) return {};
  std::vector<Tensor> batch = batches_->next();
  ++batches_->looped_;
  expected_ = batches_->epoch_ == epoch_ ? std::optional(batches_->looped_) : std::nullopt;
  return batch;
}

TensorDict Batches::state_dict() const {
  return {{"seed", state_number(seed_)},
          {"epoch", state_number(epoch_)},
          {"position", state_number(position_)},
          {"taken", state_number(taken_)},
          {"examples", state_number(examples_)},
          {"size", state_number(size_)},
          {"batch_size", state_number(batch_size_)},
          {"shuffle", state_number(std::int64_t{options_.shuffle ? 1 : 0})}};
}

void Batches::load_state_dict(const TensorDict& state) {
  // In a checkpoint of format 1, all batches before the last are full, so it lacks "taken". Its
  // size does not count a last batch with fewer examples than ranks.
  const bool is_format_1 = !state.contains("taken");
  Differences differences(state_dict(), state);
  std::erase(differences.missing, "taken");
  differences.refuse(kBatchesOp);
  const std::int64_t examples = count_in(kBatchesOp, state, "examples"),
                     size = count_in(kBatchesOp, state, "size");
  const std::int64_t epoch = count_in(kBatchesOp, state, "epoch");
  const std::int64_t position = count_in(kBatchesOp, state, "position");
  const bool lacks_rest =
      is_format_1 && size == examples_ / batch_size_ && examples_ % batch_size_ < options_.ranks;
  if (examples != examples_ || (size != size_ && !lacks_rest) || position >= size_) {
    fail<ValueError>(
        "Batches: the state is at batch {} of {} over {} examples, but there are {} batches over "
        "{}. Use the same data and batch size.",
        position, size, examples, size_, examples_);
  }
  if (const std::int64_t saved = count_in(kBatchesOp, state, "batch_size"); saved != batch_size_)
    fail<ValueError>("Batches: the state's batch size is {}, not {}.", saved, batch_size_);
  if ((count_in(kBatchesOp, state, "shuffle") != 0) != options_.shuffle)
    fail<ValueError>("Batches: the state was saved with shuffle {}",
                     options_.shuffle ? "off." : "on.");
  const std::int64_t taken =
      is_format_1 ? position * batch_size_ : count_in(kBatchesOp, state, "taken");
  if (taken > position * batch_size_ || taken <= (position - 1) * batch_size_)
    fail<ValueError>("Batches: the state is damaged: {} batches cannot have {} examples.", position,
                     taken);
  seed_ = state.at("seed").item<std::uint64_t>();
  epoch_ = epoch;
  position_ = position;
  taken_ = taken;
  order_ = {};
}

}  // namespace frit::nn
