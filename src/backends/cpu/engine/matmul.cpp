#include "backends/cpu/engine/matmul.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/device.hpp"
#include "runtime/buffer.hpp"

namespace frit::cpu {
namespace {

double as_double(std::int64_t count) { return static_cast<double>(count); }

/// Roughly the cycles that a product takes, with what it must pack and the lanes that it wastes.
double cycles_for(const Microkernels& kernels, const Product& product) {
  const auto& [left, right, rows, columns, k, packed] = product;
  if (product.streams_right(kernels)) return 0.1 * as_double(k * columns);
  const auto cycles_to_copy = [](const Matrix& matrix) {
    return matrix.has_contiguous_rows() ? 0.2 : matrix.has_contiguous_columns() ? 0.35 : 1.5;
  };
  const double vectors = as_double(divide_up(columns, kernels.lanes));
  const double per_left_copy = left.has_contiguous_rows() ? 0.2 : 0.6;
  // In place, terms that lie far apart are no quicker to read than to copy.
  constexpr std::int64_t kFar = 512;
  const bool is_slow = product.copies_left(kernels) || std::abs(left.column_stride) > kFar;
  const double left_copies = is_slow ? as_double(divide_up(columns, 12 * kernels.width)) : 0;
  return as_double(k) * (as_double(std::max<std::int64_t>(rows, 2)) * std::max(vectors / 2, 0.7) +
                         per_left_copy * left_copies * as_double(rows) +
                         cycles_to_copy(right) * as_double(columns));
}

/// The left operand is read in place, and only the right one is packed. So a linear layer's weight
/// is best on the left, which gives the transpose of the result.
bool is_better_transposed(const Microkernels& kernels, const Product& product) {
  const double to_turn_back =
      product.columns == 1 ? 0 : 0.4 * as_double(product.rows * product.columns);
  return cycles_for(kernels, product.transposed()) + to_turn_back < cycles_for(kernels, product);
}

/// Shares out rectangles of the results, or groups of whole small ones.
class PiecewiseMatmul {
 public:
  PiecewiseMatmul(const Microkernels& kernels, const Batch& batch, const Output& output)
      : kernels_(kernels),
        batch_(batch),
        output_(output),
        is_transposed_(!output.needs_whole_rows() && batch.first.packed.data == nullptr &&
                       is_better_transposed(kernels, batch.first)),
        shape_(oriented(0)),
        streams_(shape_.streams_right(kernels)),
        threads_(runtime::threads_for(batch.time(kernels))),
        rows_(cut_rows()),
        columns_(cut_columns()) {
    balance(rows_, columns_, batch.count(), threads_, streams_ ? 1 : 2);
  }

  void run() {
    const std::int64_t slabs = batch_.count() * columns_.parts;
    if (rows_.parts * columns_.parts == 1) return run_whole_matrices();
    if (shape_.packed.data != nullptr) return run_slabs(0, slabs);
    slab_ = Panels::layout(kernels_, shape_.k, columns_.size(0));
    const std::int64_t slab_bytes = slab_.bytes(shape_.k);
    // With few rows, or too long a K, each piece packs its own.
    if (rows_.parts == 1 || (rows_.parts == 2 && rows_.size(0) > kMostRows / 2) ||
        slab_bytes > 2 * kPackedBytesPerThread) {
      return run_slabs(0, slabs);
    }
    const std::int64_t most =
        std::max<std::int64_t>(threads_ * kPackedBytesPerThread / slab_bytes, 1);
    const std::int64_t at_once = divide_up(slabs, divide_up(slabs, most));
    // Threads wait for each other after each round.
    while (at_once < slabs && rows_.parts % threads_ != 0 && rows_.can_cut()) ++rows_.parts;
    // A thread keeps its scratch memory, so that is only for a little.
    const Borrowed<runtime::Scratch, Panels> scratch;
    std::optional<runtime::Buffer> large;
    const std::int64_t bytes = at_once * slab_bytes;
    slab_.data = bytes <= kPackedBytesPerThread / 4
                     ? scratch->reserve(bytes)
                     : large.emplace(device().allocator(), bytes).data();
    for (std::int64_t first = 0; first < slabs; first += at_once) {
      pack_slabs(first, std::min(at_once, slabs - first));
      run_slabs(first, std::min(at_once, slabs - first));
    }
  }

 private:
  static constexpr std::int64_t kMostRows = 288, kPackedBytesPerThread = std::int64_t{4} << 20;
  /// A piece's result stays in L2 for its epilogue.
  static constexpr std::int64_t kResultBytes = std::int64_t{192} << 10;

  /// A slab is the columns of one matrix's right operand that one column of pieces reads.
  struct Piece {
    std::int64_t item, row, column;
    Product product;
  };

  Product oriented(std::int64_t item) const {
    return is_transposed_ ? batch_[item].transposed() : batch_[item];
  }

  std::int64_t widest_piece() const {
    if (output_.needs_whole_rows()) return kernels_.whole_vectors(shape_.columns);
    if (!streams_)
      return Blocking(kernels_, shape_.columns, shape_.k, shape_.has_few_rows()).columns;
    constexpr std::int64_t kStreamedBytes = std::int64_t{2} << 20;
    return shape_.right.has_contiguous_rows() ? MatrixVector::kMostColumns
                                              : std::max(kStreamedBytes / kernels_.size / shape_.k,
                                                         2 * kernels_.transposed_columns);
  }

  // Transposed, rows become cache lines of the result.
  Cut cut_rows() const {
    constexpr std::int64_t kLeastRows = 24, kLeastWholeRows = 48;
    const std::int64_t fitting = kResultBytes / kernels_.size / widest_piece();
    const std::int64_t most =
        std::clamp(fitting, kLeastWholeRows, kMostRows * kBlock / std::min(shape_.k, kBlock));
    const bool has_many = shape_.rows >= 8 * kLeastWholeRows;
    const std::int64_t grain = !is_transposed_ ? Tile::kMostRows : has_many ? kLeastWholeRows : 16;
    return {shape_.rows, grain, kLeastRows, most};
  }

  Cut cut_columns() const {
    if (output_.needs_whole_rows()) return {shape_.columns, shape_.columns, 0, shape_.columns};
    const std::int64_t grain = std::max(kernels_.width, kernels_.transposed_columns);
    return {shape_.columns, grain, 2 * grain, widest_piece()};
  }

  void run_whole_matrices() const {
    const std::int64_t count = batch_.count(), rows = batch_.first.rows;
    const std::int64_t bytes = count * rows * output_.rows.pitch;
    const std::int64_t shares = std::max(runtime::shares_for(batch_.time(kernels_), threads_),
                                         output_.epilogue != nullptr ? bytes / kResultBytes : 1);
    runtime::share_out(count, 1, threads_, shares, [&](std::int64_t begin, std::int64_t end) {
      const runtime::FinishedTile tile{begin * rows, (end - begin) * rows, 0, batch_.first.columns};
      output_.write(kernels_, tile, [&](Rows place) {
        Product next = oriented(begin);
        for (std::int64_t item = begin; item < end; ++item) {
          const Product own = next;
          if (item + 1 < count) next = oriented(item + 1);
          compute(own, place.at((item - begin) * rows, 0), item + 1 < count ? &next : nullptr);
        }
      });
    });
  }

  void compute(const Product& product, Rows place, const Product* next) const {
    const bool is_revisited = !streams_ && product.k > 2 * kBlock;
    if (!is_transposed_ && !(is_revisited && is_crowded(place.pitch)))
      return multiply(kernels_, product, place, {.next = next});
    const Borrowed<runtime::Scratch, PiecewiseMatmul> scratch;
    const std::int64_t pitch = scratch_pitch(product.columns * kernels_.size);
    const Rows own{scratch->reserve(product.rows * pitch), pitch};
    multiply(kernels_, product, own, {.next = next});
    const Matrix sums = Matrix::of(own, widened(product.left.dtype));
    if (!is_transposed_) return copy_matrix(kernels_, sums, product.rows, product.columns, place);
    copy_matrix(kernels_, sums.transposed(), product.columns, product.rows, place);
  }

  Panels panels_of(std::int64_t place) const {
    Panels own = slab_;
    if (own.data != nullptr) own.data += place * slab_.bytes(shape_.k);
    return own;
  }

  void pack_slabs(std::int64_t first, std::int64_t count) const {
    const std::int64_t blocks = divide_up(shape_.k, kBlock), halves = 2 * blocks;
    const double time =
        2 * time_to_multiply(kernels_, 0, as_double(count * shape_.k * columns_.size(0)));
    runtime::share_out(count * halves, 1, time, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t number = begin; number < end; ++number) {
        const std::int64_t slab = first + number / halves, part = slab % columns_.parts;
        const std::int64_t k = runtime::share_begin(shape_.k, 16, number % halves, halves);
        const std::int64_t after = runtime::share_begin(shape_.k, 16, number % halves + 1, halves);
        pack(kernels_, oriented(slab / columns_.parts).right.at(k, columns_.begin(part)), after - k,
             columns_.size(part), panels_of(number / halves), k);
      }
    });
  }

  void run_slabs(std::int64_t first, std::int64_t count) const {
    // Neighbouring pieces share their rows if those are one matrix's, and else their slab.
    const bool by_rows = first / columns_.parts == (first + count - 1) / columns_.parts;
    const auto piece_at = [&](std::int64_t number) {
      const std::int64_t place = by_rows ? number % count : number / rows_.parts;
      const std::int64_t down = by_rows ? number / count : number % rows_.parts;
      const std::int64_t item = (first + place) / columns_.parts;
      const std::int64_t across = (first + place) % columns_.parts;
      const std::int64_t row = rows_.begin(down), column = columns_.begin(across);
      const Product whole = oriented(item);
      const Panels panels =
          whole.packed.data != nullptr ? whole.packed.at(kernels_, 0, column) : panels_of(place);
      return Piece{item,
                   row,
                   column,
                   {whole.left.at(row, 0), whole.right.at(0, column), rows_.size(down),
                    columns_.size(across), whole.k, panels}};
    };
    const std::int64_t pieces = count * rows_.parts;
    runtime::for_pieces(pieces, threads_, [&](std::int64_t number) {
      const Piece piece = piece_at(number);
      const bool looks_ahead = number + 1 < pieces && !streams_;
      const Product next = looks_ahead ? piece_at(number + 1).product : Product();
      runtime::FinishedTile tile{piece.row, piece.product.rows, piece.column,
                                 piece.product.columns};
      if (is_transposed_) tile = {tile.first_column, tile.columns, tile.first_row, tile.rows};
      tile.first_row += piece.item * batch_.first.rows;
      output_.write(kernels_, tile, [&](Rows place) {
        compute(piece.product, place, looks_ahead ? &next : nullptr);
      });
    });
  }

  const Microkernels& kernels_;
  const Batch& batch_;
  const Output& output_;
  bool is_transposed_;
  Product shape_;
  bool streams_;
  int threads_;
  Cut rows_, columns_;
  /// The first of the slabs that are packed for all threads, if any are.
  Panels slab_;
};

/// Whether the result is too small to occupy the threads or the lanes, or to leave pauses for
/// Ctrl-C, and K is long enough to.
bool should_split_k(const Microkernels& kernels, const Batch& batch) {
  constexpr std::int64_t kLeastBlocks = 4, kSmallestPiece = 64;
  const Product& one = batch.first;
  if (one.k <= kBlock) return false;
  const std::int64_t blocks = one.k / kBlock;
  if (one.rows * one.columns <= 2)
    return std::max(blocks, batch.count()) >= kernels.lanes && one.right.source == nullptr;
  const std::int64_t pieces =
      batch.count() * divide_up(one.rows, kSmallestPiece) * divide_up(one.columns, kSmallestPiece);
  constexpr double kLongestPiece = 50e6;
  const double time = batch.time(kernels);
  const int threads = runtime::threads_for(time);
  return blocks >= kLeastBlocks && ((threads > 1 && pieces < 2 * std::int64_t{threads}) ||
                                    time > kLongestPiece * as_double(pieces));
}

/// The blocks of K become one more axis of the batch.
void split_k(const Microkernels& kernels, const Batch& batch, const Output& output) {
  const Product& one = batch.first;
  const std::int64_t rows = batch.count() * one.rows, pitch = output.rows.pitch;
  const auto multiply_blocks = [&](std::int64_t first, std::int64_t count, std::int64_t k,
                                   std::byte* sums) {
    Batch blocks{{one.left.at(0, first * kBlock), one.right.at(first * kBlock, 0), one.rows,
                  one.columns, k}};
    blocks.add_axis(count, kBlock * one.left.column_stride, kBlock * one.right.row_stride);
    for (std::size_t axis = 0; axis < batch.extents.size(); ++axis)
      blocks.add_axis(batch.extents[axis], batch.left[axis], batch.right[axis]);
    multiply(kernels, blocks, {{sums, pitch}});
  };
  const auto compute = [&](std::int64_t first, std::int64_t count, std::byte* sums) {
    const std::int64_t whole = std::min(count, one.k / kBlock - first);
    if (whole > 0) multiply_blocks(first, whole, kBlock, sums);
    if (whole < count)
      multiply_blocks(first + whole, 1, one.k % kBlock, sums + whole * rows * pitch);
  };
  std::optional<runtime::Buffer> own;
  std::byte* const result = output.rows.data != nullptr
                                ? output.rows.data
                                : own.emplace(device().allocator(), rows * pitch).data();
  add_blocks(kernels, divide_up(one.k, kBlock), rows * one.columns, compute, result);
  if (output.epilogue != nullptr) output.epilogue->run({0, rows, 0, one.columns, result, pitch});
}

/// Many short rows times one small matrix, as when points are rotated, fill the lanes only as a
/// batch of single rows.
std::optional<Batch> as_small_rows(const Microkernels& kernels, const Batch& batch) {
  constexpr std::int64_t kLeastRows = 64, kMostElements = 64;
  const Product& one = batch.first;
  if (one.rows < kLeastRows || one.columns >= kernels.lanes ||
      one.k * one.columns > kMostElements || !one.left.has_contiguous_rows())
    return std::nullopt;
  Batch rows = batch;
  rows.first.rows = 1;
  rows.add_axis(one.rows, one.left.row_stride, 0);
  return are_small(kernels, rows) ? std::optional(rows) : std::nullopt;
}

}  // namespace

void Batch::add_axis(std::int64_t extent, std::int64_t left_stride, std::int64_t right_stride) {
  if (extent == 1) return;
  if (!extents.empty() && left.back() == extent * left_stride &&
      right.back() == extent * right_stride) {
    extents.back() *= extent;
    left.back() = left_stride;
    right.back() = right_stride;
    return;
  }
  extents.push_back(extent);
  left.push_back(left_stride);
  right.push_back(right_stride);
}

Product Batch::operator[](std::int64_t item) const {
  Product product = first;
  for (std::size_t axis = extents.size(); axis-- > 0; item /= extents[axis]) {
    product.left.offset += item % extents[axis] * left[axis];
    product.right.offset += item % extents[axis] * right[axis];
  }
  return product;
}

double Batch::time(const Microkernels& kernels) const {
  const double terms = as_double(count()) * as_double(first.k);
  const double results = as_double(count()) * as_double(first.rows * first.columns);
  return time_to_multiply(kernels, results * as_double(first.k),
                          terms * as_double(first.rows + first.columns) + results);
}

void multiply(const Microkernels& kernels, const Batch& batch, const Output& output) {
  if (should_split_k(kernels, batch)) return split_k(kernels, batch, output);
  if (are_small(kernels, batch)) return multiply_small(kernels, batch, output);
  if (const std::optional<Batch> rows = as_small_rows(kernels, batch))
    return multiply_small(kernels, *rows, output);
  Batch own = batch;
  if (std::ranges::all_of(batch.right, [](std::int64_t stride) { return stride == 0; }))
    own.first.packed = kept_panels(kernels, batch.first);
  PiecewiseMatmul(kernels, own, output).run();
}

void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
              std::byte* result, const runtime::Epilogue* epilogue) {
  const std::size_t rank = matmul.batch.size();
  const auto [left, right] = matmul.stored;
  const Microkernels& kernels = microkernels_for(matmul.dtype);
  constexpr std::int64_t kLongestDot = 8192;
  if (rank == 0 && matmul.rows * matmul.columns == 1 && matmul.k <= kLongestDot &&
      matmul.a[1] == 1 && matmul.b[0] == 1 && left == matmul.dtype && right == matmul.dtype &&
      epilogue == nullptr)
    return kernels.dot({a, b, result, 0, 0, 0, 1, matmul.k});
  const std::int64_t left_size = element_bytes(left), right_size = element_bytes(right);
  Batch batch{{{a, left, matmul.a[rank] * left_size, matmul.a.back() * left_size},
               {b, right, matmul.b[rank] * right_size, matmul.b.back() * right_size},
               matmul.rows,
               matmul.columns,
               matmul.k}};
  for (std::size_t axis = 0; axis < rank; ++axis)
    batch.add_axis(matmul.batch[axis], matmul.a[axis] * left_size, matmul.b[axis] * right_size);
  multiply(kernels, batch, {{result, matmul.columns * kernels.size}, epilogue});
}

}  // namespace frit::cpu
