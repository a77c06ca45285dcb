// After Goto and van de Geijn, a part of the right operand is packed into panels that stay in L2.
// All rows of the left meet it, a tile at a time, while the next part is prefetched.

#include "backends/cpu/engine/product.hpp"

#include <cstdlib>

#include "base/borrowed.hpp"
#include "base/shape.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

constexpr std::int64_t kRightBytesInCache = std::int64_t{200} << 10;

void stream_right(const Microkernels& kernels, const Product& product, Rows result) {
  const auto& [left, right, rows, columns, k, packed] = product;
  MatrixVector part{left.data(), nullptr, nullptr, left.row_stride, 0, result.pitch, 0, k};
  const Borrowed<runtime::Scratch, MatrixVector> scratch;
  if (!left.is_plain() || !left.has_contiguous_rows()) {
    const Rows copy{scratch->reserve(rows * k * kernels.size), k * kernels.size};
    copy_matrix(kernels, left, rows, k, copy);
    part.left = copy.data;
    part.left_pitch = copy.pitch;
  }
  const bool by_rows = right.has_contiguous_rows();
  const Microkernels::Reading& reading = kernels.reading(right.dtype);
  part.right_pitch = by_rows ? right.row_stride : right.column_stride;
  const auto run = [&](std::int64_t first, std::int64_t count) {
    part.right = right.at(0, first).data();
    part.result = result.data + first * kernels.size;
    part.columns = count;
    (by_rows ? reading.by_rows : reading.by_columns)[rows - 1](part);
  };
  if (!by_rows) return run(0, columns);
  const std::int64_t whole = columns & -kernels.lanes;
  for (std::int64_t first = 0; first < whole; first += MatrixVector::kMostColumns)
    run(first, std::min(MatrixVector::kMostColumns, whole - first));
  if (whole < columns) run(columns - kernels.lanes, kernels.lanes);
}

class BlockedProduct {
 public:
  BlockedProduct(const Microkernels& kernels, const Product& product, const ProductOptions& options)
      : kernels_(kernels),
        product_(product),
        options_(options),
        blocking_(kernels, product.columns, product.k, product.has_few_rows()),
        tiling_(product.rows),
        copies_left_(product.copies_left(kernels)) {
    if (!product.left.has_contiguous_rows()) tiles_per_strip_ = kTilesPerTurnedStrip;
    const std::int64_t k = std::min(blocking_.k, product.k);
    left_pitch_ = scratch_pitch(k * kernels.size);
    const std::int64_t left_bytes =
        copies_left_ ? left_pitch_ * tiles_per_strip_ * Tile::kMostRows : 0;
    own_panels_ = Panels::layout(kernels, k, std::min(blocking_.columns, product.columns));
    left_copy_ = scratch_->reserve(left_bytes + (packs_right() ? own_panels_.bytes(k) : 0));
    own_panels_.data = left_copy_ + left_bytes;
  }

  void run(Rows result) {
    for (Part part{&product_}; part.product == &product_;) {
      const Part next = after(part);
      multiply_part(part, next, result.at(0, part.column * kernels_.size));
      part = next;
    }
  }

 private:
  static constexpr std::int64_t kTilesPerTurnedStrip = 8;

  /// Where a part of a product's right operand begins.
  struct Part {
    const Product* product;
    std::int64_t k = 0, column = 0;
  };

  Part after(const Part& part) const {
    if (part.k + blocking_.k < product_.k) return {&product_, part.k + blocking_.k, part.column};
    const std::int64_t column = part.column + blocking_.columns;
    return column < product_.columns ? Part{&product_, 0, column} : Part{options_.next};
  }
  std::int64_t k_of(const Part& part) const {
    return std::min(blocking_.k, part.product->k - part.k);
  }
  std::int64_t columns_of(const Part& part) const {
    return std::min(blocking_.columns, part.product->columns - part.column);
  }

  /// A right operand that fits L1, or that few tiles read, is read in place if it can be.
  bool packs_right() const {
    constexpr std::int64_t kBytesInL1 = 16 << 10;
    const Matrix& right = product_.right;
    if (product_.packed.data != nullptr) return false;
    const bool gains = tiling_.count > 1 && product_.k * std::abs(right.row_stride) > kBytesInL1 &&
                       right.row_stride != scratch_pitch(right.row_stride);
    return gains || !right.is_plain() || !right.has_contiguous_rows() ||
           product_.columns != kernels_.whole_vectors(product_.columns);
  }

  Panels panels_of(const Part& part) const {
    if (product_.packed.data != nullptr) return product_.packed.at(kernels_, part.k, part.column);
    const Matrix right = product_.right.at(part.k, part.column);
    if (!packs_right()) return Panels::in_place(kernels_, right);
    pack(kernels_, right, k_of(part), columns_of(part), own_panels_);
    return own_panels_;
  }

  Lookahead right_lookahead(const Part& part, std::int64_t steps) const {
    if (part.product == nullptr) return {};
    const Panels& packed = part.product->packed;
    if (packed.data == nullptr)
      return part.product->right.at(part.k, part.column)
          .lookahead(k_of(part), columns_of(part), steps);
    return packed.at(kernels_, part.k, part.column)
        .lookahead(kernels_, k_of(part), columns_of(part), steps);
  }

  Lookahead left_lookahead(const Part& part, std::int64_t row, std::int64_t steps) const {
    if (part.product == nullptr || steps == 0) return {};
    const std::int64_t rows =
        std::min(tiles_per_strip_ * Tile::kMostRows, part.product->rows - row);
    return part.product->left.at(row, part.k).lookahead(rows, k_of(part), steps);
  }

  Matrix readable(const Matrix& strip, std::int64_t rows, std::int64_t k) const {
    if (!copies_left_) return strip;
    const Rows copy{left_copy_, left_pitch_};
    copy_matrix(kernels_, strip, rows, k, copy);
    return Matrix::of(copy, widened(strip.dtype));
  }

  void multiply_part(const Part& part, const Part& next, Rows result) {
    const std::int64_t k = k_of(part), columns = columns_of(part);
    const Panels panels = panels_of(part);
    const std::int64_t steps = divide_up(columns, kernels_.width) * (k / Lookahead::kInterval);
    tile_.right_step = panels.k_step;
    tile_.panel_step = panels.panel_step;
    tile_.lookaheads[1] = right_lookahead(next, steps * tiling_.count);
    for (std::int64_t first = 0; first < tiling_.count; first += tiles_per_strip_) {
      const std::int64_t end = std::min(first + tiles_per_strip_, tiling_.count);
      const std::int64_t top = tiling_.begin(first), bottom = tiling_.begin(end);
      const Matrix strip = readable(product_.left.at(top, part.k), bottom - top, k);
      tile_.lookaheads[0] = end < tiling_.count
                                ? left_lookahead(part, bottom, steps * (end - first))
                                : left_lookahead(next, 0, steps * (end - first));
      tile_.left_step = strip.column_stride;
      for (std::int64_t number = first; number < end; ++number) {
        const std::int64_t row = tiling_.begin(number), height = tiling_.height(number);
        for (std::int64_t i = 0; i < height; ++i) {
          tile_.left[i] = strip.data() + (row - top + i) * strip.row_stride;
          tile_.result[i] = result.data + (row + i) * result.pitch;
        }
        for (std::int64_t done = 0; done < k; done += kBlock) {
          const Segment segment{done * strip.column_stride, 0, std::min(kBlock, k - done)};
          tile_.segments = {&segment, 1};
          tile_.right = panels.data + panels.offset_of(done);
          tile_.adds = options_.adds || part.k + done > 0;
          kernels_.multiply(tile_, height, columns, Left::kBroadcast);
        }
      }
    }
  }

  const Microkernels& kernels_;
  const Product& product_;
  const ProductOptions& options_;
  Blocking blocking_;
  Tiling tiling_;
  bool copies_left_;
  /// A strip is the rows of the left operand that are copied and prefetched together.
  std::int64_t tiles_per_strip_ = 1, left_pitch_ = 0;
  Borrowed<runtime::Scratch, Tile> scratch_;
  std::byte* left_copy_ = nullptr;
  Panels own_panels_;
  Tile tile_{};
};

}  // namespace

bool Product::streams_right(const Microkernels& kernels) const {
  constexpr std::int64_t kLeastK = 16;
  if (rows > MatrixVector::kMostRows || right.source != nullptr || k < kLeastK) return false;
  return right.has_contiguous_rows()
             ? columns >= kernels.lanes
             : right.has_contiguous_columns() && columns >= kernels.transposed_columns;
}

bool Product::copies_left(const Microkernels& kernels) const {
  constexpr std::int64_t kManyPanels = 6, kLongestStepInPlace = 128, kPage = 4096;
  if (!left.is_plain()) return true;
  if (left.has_contiguous_rows())
    return is_crowded(left.row_stride) && columns >= kManyPanels * kernels.width;
  return left.has_contiguous_columns() && columns > kernels.width &&
         std::abs(left.column_stride) > kLongestStepInPlace &&
         (left.column_stride != scratch_pitch(left.column_stride) || left.column_stride > kPage);
}

Blocking::Blocking(const Microkernels& kernels, std::int64_t all_columns, std::int64_t all_k,
                   bool has_few_rows) {
  const std::int64_t panel_bytes = std::min(all_k, kBlock) * kernels.width * kernels.size;
  // With few rows, the next part arrives while this one, and any source of it, are still in use.
  const std::int64_t bytes = kRightBytesInCache / (has_few_rows ? 2 : 1);
  const std::int64_t most = std::max<std::int64_t>(bytes / panel_bytes, 1);
  const std::int64_t all = divide_up(all_columns, kernels.width);
  const std::int64_t panels = all <= most ? all : divide_up(all, divide_up(all, most));
  columns = panels * kernels.width;
  k = most / panels * kBlock;
}

void multiply(const Microkernels& kernels, const Product& product, Rows result,
              const ProductOptions& options) {
  if (!options.adds && product.streams_right(kernels))
    return stream_right(kernels, product, result);
  BlockedProduct(kernels, product, options).run(result);
}

}  // namespace frit::cpu
