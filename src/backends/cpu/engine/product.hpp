#pragma once

// One matmul on one thread. All that the CPU multiplies comes down to this, or to its tiles.

#include <algorithm>

#include "backends/cpu/engine/matrix.hpp"

namespace frit::cpu {

struct Product {
  Matrix left, right;
  std::int64_t rows = 0, columns = 0, k = 0;
  /// The right operand, if it has been packed already.
  Panels packed{};

  /// The product whose result is the transpose of this one's. It has the same bits.
  Product transposed() const { return {right.transposed(), left.transposed(), columns, rows, k}; }
  /// Whether it is a matrix-vector product or the like, whose right operand is never packed.
  bool streams_right(const Microkernels& kernels) const;
  /// Whether so few tiles read the right operand that fetching it takes a good part of the time.
  bool has_few_rows() const { return rows <= 8 * Tile::kMostRows; }
  /// Otherwise, whether the left must be widened, or has strides that would crowd the cache's sets.
  bool copies_left(const Microkernels& kernels) const;
};

/// How much of a right operand stays in L2 while all rows meet it, beside the next such part.
struct Blocking {
  Blocking(const Microkernels& kernels, std::int64_t all_columns, std::int64_t all_k,
           bool has_few_rows = false);

  /// Whole panels, and whole blocks.
  std::int64_t columns, k;
};

/// Into how many tiles rows are cut, and where one begins. Their heights differ by at most 1.
class Tiling {
 public:
  explicit Tiling(std::int64_t rows)
      : count((rows + Tile::kMostRows - 1) / Tile::kMostRows),
        least_(rows / count),
        taller_(rows % count) {}

  std::int64_t begin(std::int64_t tile) const { return tile * least_ + std::min(tile, taller_); }
  std::int64_t height(std::int64_t tile) const { return least_ + (tile < taller_ ? 1 : 0); }

  const std::int64_t count;

 private:
  std::int64_t least_, taller_;
};

struct ProductOptions {
  /// Whether it goes on with the sums that the result holds, which end with a whole block.
  bool adds = false;
  /// What this thread is likely to multiply next, so that it can be prefetched.
  const Product* next = nullptr;
};

/// No extent may be 0.
void multiply(const Microkernels& kernels, const Product& product, Rows result,
              const ProductOptions& options = {});

}  // namespace frit::cpu
