#include "frit/nn/batches.hpp"

#include <algorithm>
#include <numeric>

#include "frit/evaluation.hpp"
#include "frit/indexing.hpp"
#include "frit/random.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

constexpr std::string_view kOp = "Batches";

std::int64_t count_examples(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ValueError>(kOp, "it needs a tensor of examples.");
  for (const Tensor& each : tensors) {
    if (each.ndim() == 0 || each.shape()[0] != tensors[0].shape()[0]) {
      fail<ValueError>(kOp, "the examples lie along the first axis, so shape ", each.shape(),
                       " does not go with ", tensors[0].shape(), ".");
    }
  }
  return tensors[0].shape()[0];
}

void check_shares(std::int64_t batch_size, const BatchOptions& options) {
  if (options.rank < 0 || options.rank >= options.ranks)
    fail<ValueError>(kOp, "rank ", options.rank, " is not among ", options.ranks, " ranks.");
  if (at_least(kOp, "batch_size", batch_size, 1) % options.ranks != 0) {
    fail<ValueError>(kOp, "a batch of ", batch_size, " does not divide among ", options.ranks,
                     " ranks.");
  }
  if (options.ranks > 1 && options.shuffle && !options.seed)
    fail<ValueError>(kOp, "several ranks must shuffle alike. Give them one seed.");
}

std::uint64_t drawn_seed() {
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
  const bool has_rest = !options.drop_last && examples_ % batch_size >= options.ranks;
  size_ = examples_ / batch_size + (has_rest ? 1 : 0);
  if (size_ == 0)
    fail<ValueError>(kOp, examples_, " examples are too few for a batch of ", batch_size, ".");
  eval(tensors_);
  if (options.shuffle) seed_ = options.seed ? *options.seed : drawn_seed();
}

std::vector<Tensor> Batches::next() {
  if (options_.shuffle && !order_.defined()) {
    // Each epoch has a stretch of the seed's stream to itself.
    random::Generator generator(seed_);
    generator.advance(static_cast<std::uint64_t>(epoch_) * static_cast<std::uint64_t>(examples_));
    order_ = random::permutation(examples_, {.device = "cpu", .generator = generator});
  }
  const std::int64_t first = position_ * batch_size_;
  const std::int64_t share = std::min(batch_size_, examples_ - first) / options_.ranks;
  const std::int64_t start = first + options_.rank * share;
  std::vector<std::int64_t> rows(static_cast<std::size_t>(share));
  if (options_.shuffle) {
    const Memory order = compact_memory_of(order_);
    std::copy_n(static_cast<const std::int64_t*>(order.data) + start, share, rows.begin());
  } else {
    std::iota(rows.begin(), rows.end(), start);
  }
  // By indices and not by a view, whose start would call for a new plan at each step.
  std::vector<Tensor> batch;
  batch.reserve(tensors_.size());
  for (const Tensor& each : tensors_)
    batch.push_back(index_select(each, asarray(rows, {.device = each.device()})));
  eval(batch);
  if (++position_ == size_) {
    position_ = 0;
    ++epoch_;
    order_ = {};
  }
  return batch;
}

TensorDict Batches::state_dict() const {
  return {{"seed", state_number(seed_)},
          {"epoch", state_number(epoch_)},
          {"position", state_number(position_)},
          {"examples", state_number(examples_)},
          {"size", state_number(size_)},
          {"batch_size", state_number(batch_size_)},
          {"shuffle", state_number(std::int64_t{options_.shuffle ? 1 : 0})}};
}

void Batches::load_state_dict(const TensorDict& state) {
  Differences(state_dict(), state).refuse(kOp);
  const std::int64_t examples = count_in(kOp, state, "examples"),
                     size = count_in(kOp, state, "size");
  const std::int64_t epoch = count_in(kOp, state, "epoch");
  const std::int64_t position = count_in(kOp, state, "position");
  if (examples != examples_ || size != size_ || position >= size_) {
    fail<ValueError>(kOp, "the state is at batch ", position, " of ", size, " over ", examples,
                     " examples, but there are ", size_, " batches over ", examples_,
                     ". Use the same data and batch size.");
  }
  if (const std::int64_t saved = count_in(kOp, state, "batch_size"); saved != batch_size_)
    fail<ValueError>(kOp, "the state's batch size is ", saved, ", not ", batch_size_, ".");
  if ((count_in(kOp, state, "shuffle") != 0) != options_.shuffle)
    fail<ValueError>(kOp, "the state was saved with shuffle ", options_.shuffle ? "off." : "on.");
  seed_ = state.at("seed").item<std::uint64_t>();
  epoch_ = epoch;
  position_ = position;
  order_ = {};
}

}  // namespace frit::nn
