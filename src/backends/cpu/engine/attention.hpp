#pragma once

// Attention in float32 and float64, a block of queries at a time. Its matmuls are the engine's and
// its softmax is a generated kernel, so it has the bits of the same work in ordinary operations.

#include "backends/cpu/engine/product.hpp"
#include "base/borrowed.hpp"
#include "base/function_ref.hpp"
#include "base/small_vector.hpp"
#include "runtime/attention.hpp"
#include "runtime/buffer.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {

void add_attention(runtime::Registry& registry);

/// One call's operands. The queries of a group's heads are stacked, head after head, and a *pair*
/// is one group of one element of the batch.
class AttentionCall {
 public:
  AttentionCall(const runtime::Attention& own_problem, const runtime::Addresses& own_at);

  /// Some of a pair's stacked queries, and some keys.
  struct Block {
    std::int64_t pair, first_row, rows;
    std::int64_t first_key = 0, keys = 0;
  };
  /// The part of a block that belongs to one head.
  struct Run {
    std::int64_t batch, head, query, rows;
    /// Its first row in the block.
    std::int64_t row;
  };

  void for_runs(const Block& block, const auto& body) const {
    for (std::int64_t row = 0, count = 0; row < block.rows; row += count) {
      const std::int64_t stacked = block.pair % problem.groups * rows + block.first_row + row;
      const std::int64_t query = stacked % problem.queries;
      count = std::min(block.rows - row, problem.queries - query);
      body(Run{block.pair / problem.groups, stacked / problem.queries, query, count, row});
    }
  }

  /// How many keys the block's queries see between them, and the first row that sees a key.
  std::int64_t keys_seen(const Block& block) const;
  std::int64_t first_row_to_see(const Block& block, std::int64_t key) const;

  /// A head's matrix of an input. `is_swapped` if it lies as the outputs do.
  Matrix input(std::size_t number, std::int64_t batch, std::int64_t head,
               bool is_swapped = false) const;
  Matrix of_pair(std::size_t number, std::int64_t pair) const {
    return input(number, pair / problem.groups, pair % problem.groups);
  }
  void read_rows(std::size_t number, bool is_swapped, const Block& block, std::int64_t width,
                 Rows target) const;
  /// Into an output that has a row for each query and head.
  void write_rows(Rows source, const Block& block, std::int64_t width, std::byte* output) const;

  /// Turns scores into weights, in place. For gradients, it also turns the weights' cotangents into
  /// those of the scores.
  void apply_softmax(const Block& block, Rows scores, Rows cotangents = {}) const;

  /// Calls `body(row, column, value)` for each element that is not finite, and makes it 0.
  void clear_non_finite(Rows matrix, std::int64_t height, std::int64_t width,
                        FunctionRef<void(std::int64_t, std::int64_t, double)> body) const;

  /// What so many matmuls of its size take one thread, in nanoseconds.
  double time(double matmuls) const;

  const runtime::Attention& problem;
  const runtime::Addresses& at;
  const Microkernels& kernels;
  const std::int64_t pairs, rows, earlier, keys;

 private:
  std::int64_t row_of(const Run& run) const {
    return (run.batch * problem.queries + run.query) * problem.heads + run.head;
  }
};

/// Cuts scratch memory into matrices.
class ScratchMatrices {
 public:
  explicit ScratchMatrices(const Microkernels& kernels) : size_(kernels.size) {}

  /// The rows get their address from `allocate`.
  void add(Rows& rows, std::int64_t height, std::int64_t width) {
    rows.pitch = scratch_pitch(width * size_);
    places_.push_back({&rows, bytes_});
    bytes_ += height * rows.pitch;
  }
  void allocate();

 private:
  std::int64_t size_, bytes_ = 0;
  SmallVector<std::pair<Rows*, std::int64_t>, 10> places_;
  Borrowed<runtime::Scratch, ScratchMatrices> scratch_;
  std::optional<runtime::Buffer> large_;
};

void attend(const AttentionCall& call);
void find_attention_gradients(const AttentionCall& call);

}  // namespace frit::cpu
