// Graves et al.'s connectionist temporal classification. An alignment moves through *states*: the
// target's labels, with a blank before, between and after them. One `scan` over the frames carries
// the log-probability of all alignments that have reached each state.

#include <algorithm>

#include "frit/autodiff.hpp"
#include "frit/functions.hpp"
#include "frit/indexing.hpp"
#include "frit/loops.hpp"
#include "frit/nn/layers.hpp"
#include "nn/losses/reducing.hpp"
#include "nn/sequences/lengths.hpp"
#include "nn/spatial/axes.hpp"

namespace frit::nn {
namespace {

constexpr std::string_view kCtc = "ctc_loss";
constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// `log(exp(a) + exp(b) + exp(c))`, whose derivative is 0 where all three are impossible.
Tensor add_logs(const Tensor& a, const Tensor& b, const Tensor& c) {
  const Tensor largest = stop_gradient(maximum(a, maximum(b, c)));
  const Tensor shift = where(largest == kImpossible, 0, largest);
  return shift + log(exp(a - shift) + exp(b - shift) + exp(c - shift));
}

/// Each state gets the value of the one so many before it.
Tensor from_earlier(const Tensor& x, std::int64_t count, Scalar fill) {
  return narrow(pad_last(x, {count}, {0}, {.constant_values = fill}), 1, 0, x.shape()[1]);
}

/// Targets that lie one after another, as a row for each.
Tensor in_padded_rows(const Tensor& targets, const Tensor& lengths) {
  const std::int64_t total = sum(lengths).item<std::int64_t>();
  if (total != targets.size()) {
    fail<ValueError>("ctc_loss: target_lengths add up to {}, but there are {} targets.", total,
                     targets.size());
  }
  if (total == 0) return reshape(targets, {lengths.size(), 0});
  const Tensor places = arange(max(lengths).item<std::int64_t>(), {int64, targets.device()});
  return take(targets,
              minimum(expand_dims(cumulative_sum(lengths) - lengths, 1) + places, total - 1));
}

/// The class of each state, from a row of targets for each sequence.
Tensor states_of(const Tensor& rows, const Tensor& lengths, std::int64_t classes,
                 std::int64_t blank) {
  const std::int64_t batch = rows.shape()[0], longest = rows.shape()[1];
  const Tensor is_real = arange(longest, {int64, rows.device()}) < expand_dims(lengths, 1);
  const Tensor labels =
      internal::checked_labels(kCtc, where(is_real, astype(rows, int64), blank), classes);
  const Tensor pairs = pad_last(expand_dims(labels, -1), {1}, {0}, {.constant_values = blank});
  return pad_last(reshape(pairs, {batch, 2 * longest}), {0}, {1}, {.constant_values = blank});
}

Tensor negative_log_likelihoods(const Tensor& log_probs, const Tensor& states, const Tensor& frames,
                                const Tensor& lengths, std::int64_t blank) {
  const CreationOptions integers{int64, log_probs.device()};
  const Tensor numbers = arange(states.shape()[1], integers), ends = 2 * expand_dims(lengths, 1);
  // A blank may be passed over, unless it parts two equal labels.
  const Tensor may_skip = states != from_earlier(states, 2, blank) && numbers % 2 == 1;
  const auto step = [&](const Tensor& reached, const std::pair<Tensor, Tensor>& frame) {
    const auto& [emissions, time] = frame;
    const Tensor skipping = where(may_skip, from_earlier(reached, 2, kImpossible), kImpossible);
    const Tensor next =
        add_logs(reached, from_earlier(reached, 1, kImpossible), skipping) + emissions;
    return std::pair(where(time < expand_dims(frames, 1), next, reached), std::tuple());
  };
  const Tensor start = where(
      numbers == 0, zeros(states.shape(), {log_probs.dtype(), log_probs.device()}), kImpossible);
  const Tensor last = scan(step, start,
                           std::pair(take_along_axis(log_probs, expand_dims(states, 0)),
                                     arange(log_probs.shape()[0], integers)))
                          .first;
  const auto ending_in = [&](const Tensor& state) {
    return max(where(numbers == state, last, kImpossible), {.axis = 1});
  };
  const Tensor in_blank = ending_in(ends);
  const Tensor has_blank = any(states == blank && numbers % 2 == 1 && numbers < ends, {.axis = 1});
  return valid_where(!has_blank,
                     -add_logs(in_blank, ending_in(ends - 1), full_like(in_blank, kImpossible)));
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options) {
  const bool has_batch = log_probs.ndim() == 3;
  if (!has_batch && log_probs.ndim() != 2) {
    fail<ValueError>(
        "ctc_loss: log_probs must be (length, batch, classes), with or without the batch, not {}.",
        log_probs.shape());
  }
  const Tensor wide =
      as_wide_floats(kCtc, "log_probs", has_batch ? log_probs : expand_dims(log_probs, 1));
  const std::int64_t batch = wide.shape()[1], classes = wide.shape()[2];
  if (options.blank < 0 || options.blank >= classes)
    fail<ValueError>("ctc_loss: blank {} is not among the {} classes.", options.blank, classes);
  if (!is_integer(targets.dtype()) && targets.size() > 0)
    fail<TypeError>("ctc_loss: targets must be integers, not {}.", targets.dtype());
  if (targets.ndim() != 1 && (targets.ndim() != 2 || targets.shape()[0] != batch)) {
    fail<ValueError>(
        "ctc_loss: targets must be ({}, length), or lie one after another along one axis, not {}.",
        batch, targets.shape());
  }
  const Device device = wide.device();
  const Tensor frames =
      checked_lengths(kCtc, "input_lengths", input_lengths, batch, wide.shape()[0], device);
  const Tensor lengths = checked_lengths(kCtc, "target_lengths", target_lengths, batch,
                                         targets.shape().back(), device);
  const Tensor given = targets.to_device(device);
  const Tensor rows = given.ndim() == 2 ? given
                      : has_batch       ? in_padded_rows(given, lengths)
                                        : expand_dims(given, 0);
  Tensor losses = negative_log_likelihoods(wide, states_of(rows, lengths, classes, options.blank),
                                           frames, lengths, options.blank);
  if (options.zero_infinity) losses = where(isinf(losses), 0, losses);
  if (options.reduction == Reduction::kMean) losses /= astype(maximum(lengths, 1), losses.dtype());
  return reduced(kCtc, has_batch ? losses : squeeze(losses, 0), options.reduction,
                 log_probs.dtype());
}

}  // namespace frit::nn
