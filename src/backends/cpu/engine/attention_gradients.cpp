// The weights are computed again from each row's statistics, for a block of queries and a block of
// keys at a time. Those are the blocks of the gradients' sums. A thread takes a block of queries
// through all the keys, one step behind the thread that has the block before.

#include <algorithm>
#include <atomic>
#include <limits>
#include <vector>

#include "backends/cpu/engine/attention.hpp"
#include "base/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/spin.hpp"

namespace frit::cpu {
namespace {

using runtime::Attention;
using Block = AttentionCall::Block;

/// For a block of queries, the keys to whose gradients it and all before it have added.
using Progress = std::atomic<std::int64_t>;

class GradientBlock {
 public:
  GradientBlock(const AttentionCall& call, const Block& block)
      : call_(call),
        problem_(call.problem),
        kernels_(call.kernels),
        block_(block),
        memory_(kernels_) {
    const std::int64_t keys = std::min(kBlock, call.keys);
    for (Rows* each : {&queries_, &finite_queries_, &by_queries_})
      memory_.add(*each, block.rows, problem_.width);
    for (Rows* each : {&weights_, &by_scores_}) memory_.add(*each, block.rows, keys);
    memory_.add(cotangents_, block.rows, problem_.value_width);
    memory_.add(finite_keys_, keys, problem_.width);
    key_panels_ = Panels::layout(kernels_, problem_.width, keys);
    value_panels_ = Panels::layout(kernels_, problem_.value_width, keys);
    Rows keys_memory{}, values_memory{};
    memory_.add(keys_memory, 1, key_panels_.bytes(problem_.width) / kernels_.size);
    memory_.add(values_memory, 1, value_panels_.bytes(problem_.value_width) / kernels_.size);
    memory_.allocate();
    key_panels_.data = keys_memory.data;
    value_panels_.data = values_memory.data;
  }

  /// `before` is null for a pair's first block.
  void run(const Progress* before, Progress& own) {
    read_queries();
    if (before == nullptr) clear_key_gradients();
    const std::int64_t end = keys_seen(block_);
    for (std::int64_t first = 0; first < end; first += kBlock) {
      block_.first_key = first;
      block_.keys = std::min(kBlock, end - first);
      find_score_gradients();
      if (before != nullptr) runtime::wait_until([&] { return *before > first; });
      add_key_gradients();
      own = first + 1;
    }
    call_.write_rows(by_queries_, block_, problem_.width, call_.at.outputs[0]);
  }

 private:
  /// A strip of queries or keys skips what a causal mask hides from all of them.
  static constexpr std::int64_t kStrip = 48;

  Matrix matrix(Rows rows) const { return Matrix::of(rows, problem_.dtype); }

  std::int64_t keys_seen(const Block& block) const {
    return skips_ ? call_.keys_seen(block) : call_.keys;
  }

  void read_queries() {
    const std::int64_t rows = block_.rows;
    call_.read_rows(Attention::kQuery, false, block_, problem_.width, queries_);
    copy_finite(matrix(queries_), rows, finite_queries_);
    call_.read_rows(Attention::kCotangent, true, block_, problem_.value_width, cotangents_);
    for (std::int64_t row = 0; row < rows; ++row)
      skips_ &= kernels_.are_finite(cotangents_.at(row, 0).data, problem_.value_width);
  }

  // The scores of a query or a key that is not finite have the gradient NaN, unless they have none.
  void copy_finite(const Matrix& source, std::int64_t rows, Rows target) const {
    copy_matrix(kernels_, source, rows, problem_.width, target);
    call_.clear_non_finite(target, rows, problem_.width, [](std::int64_t, std::int64_t, double) {});
  }

  Rows key_gradients(std::size_t output) const {
    const std::int64_t bytes =
        (output == 1 ? problem_.width : problem_.value_width) * kernels_.size;
    const std::int64_t first = block_.pair / problem_.groups * problem_.keys * problem_.groups +
                               block_.pair % problem_.groups;
    return {call_.at.outputs[output] + first * bytes, problem_.groups * bytes};
  }

  void clear_key_gradients() const {
    for (const std::size_t output : {1U, 2U}) {
      const Rows rows = key_gradients(output);
      for (std::int64_t key = 0; key < problem_.keys; ++key)
        std::fill_n(rows.at(key, 0).data, rows.pitch / problem_.groups, std::byte{});
    }
  }

  void find_score_gradients() const {
    const std::int64_t first_key = block_.first_key, size = kernels_.size;
    const Matrix keys = call_.of_pair(Attention::kKey, block_.pair).at(first_key, 0);
    const Matrix values = call_.of_pair(Attention::kValue, block_.pair).at(first_key, 0);
    copy_finite(keys, block_.keys, finite_keys_);
    pack(kernels_, keys.transposed(), problem_.width, block_.keys, key_panels_);
    pack(kernels_, values.transposed(), problem_.value_width, block_.keys, value_panels_);
    for (std::int64_t row = 0; row < block_.rows; row += kStrip) {
      Block strip{block_.pair, block_.first_row + row, std::min(kStrip, block_.rows - row),
                  first_key};
      strip.keys = std::clamp<std::int64_t>(keys_seen(strip) - first_key, 0, block_.keys);
      const Rows weights = weights_.at(row, 0), by_scores = by_scores_.at(row, 0);
      if (strip.keys > 0) {
        multiply(kernels_,
                 {matrix(queries_.at(row, 0)), keys.transposed(), strip.rows, strip.keys,
                  problem_.width, key_panels_},
                 weights);
        multiply(kernels_,
                 {matrix(cotangents_.at(row, 0)), values.transposed(), strip.rows, strip.keys,
                  problem_.value_width, value_panels_},
                 by_scores);
        call_.apply_softmax(strip, weights, by_scores);
        multiply(kernels_,
                 {matrix(by_scores), matrix(finite_keys_), strip.rows, problem_.width, strip.keys},
                 by_queries_.at(row, 0), {.adds = first_key > 0});
      }
      for (std::int64_t i = 0; i < strip.rows && strip.keys < block_.keys; ++i) {
        for (const Rows each : {weights, by_scores})
          std::fill_n(each.at(i, strip.keys * size).data, (block_.keys - strip.keys) * size,
                      std::byte{});
      }
    }
  }

  void add_key_gradients() const {
    const auto add = [&](Rows by_key, Rows by_query, std::size_t output, std::int64_t width) {
      const auto first_row = [&](std::int64_t key) {
        return skips_ ? call_.first_row_to_see(block_, block_.first_key + key) : 0;
      };
      const std::int64_t step = first_row(block_.keys - 1) > 0 ? kStrip : kBlock;
      for (std::int64_t key = 0; key < block_.keys; key += step) {
        const std::int64_t row = first_row(key);
        multiply(kernels_,
                 {matrix(by_key).at(row, key).transposed(), matrix(by_query.at(row, 0)),
                  std::min(step, block_.keys - key), width, block_.rows - row},
                 key_gradients(output).at(block_.first_key + key, 0), {.adds = true});
      }
    };
    add(by_scores_, finite_queries_, 1, problem_.width);
    add(weights_, cotangents_, 2, problem_.value_width);
  }

  const AttentionCall& call_;
  const Attention& problem_;
  const Microkernels& kernels_;
  Block block_;
  /// A weight of 0 adds nothing to a value's gradient, unless the cotangent is not finite.
  bool skips_ = true;
  ScratchMatrices memory_;
  Rows queries_{}, finite_queries_{}, by_queries_{}, cotangents_{};
  Rows weights_{}, by_scores_{}, finite_keys_{};
  Panels key_panels_, value_panels_;
};

}  // namespace

void find_attention_gradients(const AttentionCall& call) {
  constexpr std::int64_t kAllKeys = std::numeric_limits<std::int64_t>::max();
  const std::int64_t pieces = call.pairs * divide_up(call.rows, kBlock);
  std::vector<Progress> progress(pieces);
  // Pieces begin in order, so the one that another waits for is always under way.
  std::atomic<std::int64_t> next = 0;
  runtime::for_pieces(pieces, runtime::threads_for(call.time(5)), [&](std::int64_t) {
    const std::int64_t number = next++, first = number / call.pairs * kBlock;
    const Progress* const before = first > 0 ? &progress[number - call.pairs] : nullptr;
    Progress& own = progress[number];
    try {
      GradientBlock(call, {number % call.pairs, first, std::min(kBlock, call.rows - first)})
          .run(before, own);
    } catch (...) {
      own = kAllKeys;
      throw;
    }
    // The block before may see more keys, if it is another head's.
    if (before != nullptr) runtime::wait_until([&] { return *before == kAllKeys; });
    own = kAllKeys;
  });
}

}  // namespace frit::cpu
