// A block of queries has all its scores in cache at once. So the softmax needs no running maximum,
// and nothing is rescaled.

#include "backends/cpu/engine/attention.hpp"

#include <algorithm>
#include <vector>

#include "base/shape.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu {
namespace {

using runtime::Attention;

class QueryBlock {
 public:
  QueryBlock(const AttentionCall& call, const AttentionCall::Block& block)
      : call_(call), problem_(call.problem), block_(block), memory_(call.kernels) {
    block_.keys = call.keys_seen(block);
    memory_.add(queries_, block.rows, problem_.width);
    memory_.add(scores_, block.rows, call.keys);
    memory_.add(results_, block.rows, problem_.value_width);
    memory_.allocate();
    scores_.pitch = scratch_pitch(block_.keys * call.kernels.size);
  }

  void run() {
    const Microkernels& kernels = call_.kernels;
    const std::int64_t rows = block_.rows, width = problem_.value_width;
    call_.read_rows(Attention::kQuery, false, block_, problem_.width, queries_);
    const Product by_keys{Matrix::of(queries_, problem_.dtype),
                          call_.of_pair(Attention::kKey, block_.pair).transposed(), rows,
                          block_.keys, problem_.width};
    const Product by_values{Matrix::of(scores_, problem_.dtype),
                            call_.of_pair(Attention::kValue, block_.pair), rows, width,
                            block_.keys};
    multiply(kernels, by_keys, scores_, {.next = &by_values});
    call_.apply_softmax(block_, scores_);
    multiply(kernels, by_values, results_);
    for (std::int64_t row = 0; problem_.may_hide && row < rows; ++row) {
      if (kernels.are_finite(results_.at(row, 0).data, width)) continue;
      leave_out_unweighted(by_values);
      break;
    }
    call_.write_rows(results_, block_, width, call_.at.outputs[0]);
  }

 private:
  /// Multiplies again, so that a value that is not finite reaches only the rows that weigh it.
  void leave_out_unweighted(const Product& whole) const {
    const Microkernels& kernels = call_.kernels;
    const std::int64_t width = whole.columns;
    Rows values{};
    ScratchMatrices memory(kernels);
    memory.add(values, kBlock, width);
    memory.allocate();
    std::vector<double> extremes(whole.rows * width);
    std::vector<std::int64_t> weighing;
    for (std::int64_t first = 0; first < whole.k; first += kBlock) {
      const std::int64_t count = std::min(kBlock, whole.k - first);
      copy_matrix(kernels, whole.right.at(first, 0), count, width, values);
      std::int64_t known = -1;
      call_.clear_non_finite(values, count, width,
                             [&](std::int64_t key, std::int64_t column, double value) {
                               if (std::exchange(known, key) != key)
                                 find_rows_that_weigh(first + key, weighing);
                               for (const std::int64_t row : weighing)
                                 extremes[row * width + column] += value;
                             });
      multiply(
          kernels,
          {whole.left.at(0, first), Matrix::of(values, problem_.dtype), whole.rows, width, count},
          results_, {.adds = first > 0});
    }
    for (std::int64_t i = 0; i < std::ssize(extremes); ++i) {
      if (extremes[i] == 0) continue;
      std::byte* const result = results_.at(i / width, i % width * kernels.size).data;
      write_element(read_element(result, problem_.dtype).as<double>() + extremes[i], problem_.dtype,
                    result);
    }
  }

  void find_rows_that_weigh(std::int64_t key, std::vector<std::int64_t>& rows) const {
    rows.clear();
    for (std::int64_t row = 0; row < block_.rows; ++row) {
      const std::byte* const weight = scores_.at(row, key * call_.kernels.size).data;
      if (read_element(weight, problem_.dtype).as<double>() > 0) rows.push_back(row);
    }
  }

  const AttentionCall& call_;
  const Attention& problem_;
  AttentionCall::Block block_;
  ScratchMatrices memory_;
  Rows queries_{}, scores_{}, results_{};
};

/// More rows pack the keys less often. Fewer stay in cache, skip more of a causal mask, and give
/// more threads work.
std::int64_t rows_per_block(const AttentionCall& call, int threads) {
  constexpr std::int64_t kGrain = 32, kMost = 128, kScoreBytes = std::int64_t{2} << 20;
  std::int64_t rows = std::min(
      {kMost, kScoreBytes / call.kernels.size / call.keys, call.pairs * call.rows / threads});
  if (call.problem.is_causal) rows = std::min(rows, call.keys / 4);
  return std::max(rows / kGrain * kGrain, kGrain);
}

}  // namespace

void attend(const AttentionCall& call) {
  const double time = call.time(2);
  const std::int64_t rows = rows_per_block(call, runtime::threads_for(time));
  const std::int64_t blocks = divide_up(call.rows, rows);
  runtime::share_out(call.pairs * blocks, 1, time, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t number = begin; number < end; ++number) {
      const std::int64_t first = number % blocks * rows;
      QueryBlock(call, {number / blocks, first, std::min(rows, call.rows - first)}).run();
    }
  });
}

}  // namespace frit::cpu
