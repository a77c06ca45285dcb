// x is rounded once, for all threads. One row of it streams the weight from memory. For more, each
// panel of the weight is unpacked once for many rows, and stays in cache while they meet it.

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/pieces.hpp"
#include "backends/cpu/engine/quantized.hpp"
#include "backends/cpu/quantized/kernels.hpp"
#include "base/shape.hpp"
#include "runtime/buffer.hpp"

namespace frit::cpu {
namespace {

class IntegerMatmulRun {
 public:
  IntegerMatmulRun(const runtime::IntegerMatmul& problem, const runtime::Addresses& at)
      : kernels_(quantized_kernels_for(*problem.weight.format)),
        rows_(problem.rows),
        columns_(problem.weight.rows),
        runs_(problem.weight.columns / kRoundedRun),
        pitch_(problem.weight.pitch()),
        x_(reinterpret_cast<const float*>(at.inputs[0])),
        weight_(at.inputs[1]),
        output_{{at.outputs[0], columns_ * kSize}, at.epilogue} {}

  void run() {
    // A thread keeps its scratch memory, so that is only for a little.
    constexpr std::int64_t kMostScratchBytes = 1 << 20;
    const std::int64_t bytes = rows_ * runs_ * std::int64_t{sizeof(RoundedRun)};
    const Borrowed<runtime::Scratch, RoundedRun> scratch;
    std::optional<runtime::Buffer> large;
    rounded_ = reinterpret_cast<RoundedRun*>(
        bytes <= kMostScratchBytes ? scratch->reserve(bytes)
                                   : large.emplace(device().allocator(), bytes).data());
    round_rows();
    multiply_pieces();
  }

 private:
  static constexpr std::int64_t kSize = sizeof(float), kTileRows = IntegerProduct::kMostRows;

  void round_rows() const {
    constexpr double kNanosecondsPerRun = 8;
    const double time = kNanosecondsPerRun * static_cast<double>(rows_ * runs_);
    runtime::share_out(rows_, kTileRows, time, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        const std::int64_t top = row - row % kTileRows;
        kernels_.round(x_ + row * runs_ * kRoundedRun, runs_, rounded_ + top * runs_ + row - top,
                       std::min(kTileRows, rows_ - top));
      }
    });
  }

  void multiply_pieces() const {
    // A piece's rows of x and its result stay in L2.
    constexpr std::int64_t kRoundedBytes = 256 << 10, kResultBytes = 96 << 10;
    constexpr std::int64_t kLeastRows = 128, kMostRows = 256, kStreamedBytes = 1 << 20;
    const auto weights = static_cast<double>(columns_ * runs_ * kRoundedRun);
    const int threads = runtime::threads_for(
        weights * (0.03 + 0.06 * static_cast<double>(rows_) / static_cast<double>(kernels_.lanes)));
    Cut rows(rows_, kTileRows, kLeastRows / 4,
             std::clamp(kRoundedBytes / (runs_ * std::int64_t{sizeof(RoundedRun)}), kLeastRows,
                        kMostRows));
    Cut columns(columns_, kernels_.width, 1,
                output_.needs_whole_rows()
                    ? columns_ + kernels_.width
                    : std::min(kResultBytes / kSize / rows.size(0), kStreamedBytes / pitch_));
    // To cut the rows would unpack the weight again.
    Cut whole(1, 1, 1, 1);
    balance(whole, columns, rows.parts, threads, rows_ <= kTileRows ? 1 : 4);
    runtime::for_pieces(rows.parts * columns.parts, threads, [&](std::int64_t piece) {
      const std::int64_t down = piece / columns.parts, across = piece % columns.parts;
      const runtime::FinishedTile tile{rows.begin(down), rows.size(down), columns.begin(across),
                                       columns.size(across)};
      output_.write(microkernels_for(float32), tile,
                    [&](Rows place) { multiply_piece(tile, place); });
    });
  }

  void multiply_piece(const runtime::FinishedTile& tile, Rows place) const {
    const std::byte* const weight = weight_ + tile.first_column * pitch_;
    const std::int64_t width = kernels_.width, rest = tile.columns % width;
    const std::int64_t whole = tile.columns - rest;
    multiply_panels(tile, weight, whole, place);
    if (rest == 0) return;
    // The last few of the weight's rows are filled up to a panel with zeros.
    const Borrowed<runtime::Scratch, IntegerProduct> scratch;
    const Rows sums{scratch->reserve(width * (tile.rows * kSize + pitch_)), width * kSize};
    std::byte* const padded = sums.at(tile.rows, 0).data;
    std::fill_n(std::copy_n(weight + whole * pitch_, rest * pitch_, padded),
                (width - rest) * pitch_, std::byte{});
    multiply_panels(tile, padded, width, sums);
    copy_matrix(microkernels_for(float32), Matrix::of(sums, float32), tile.rows, rest,
                place.at(0, whole * kSize));
  }

  void multiply_panels(const runtime::FinishedTile& tile, const std::byte* weight,
                       std::int64_t columns, Rows place) const {
    const RoundedRun* const x = rounded_ + tile.first_row * runs_;
    if (tile.rows == 1) return kernels_.stream({x, runs_, weight, pitch_, place.data, 0}, columns);
    const std::int64_t vectors = kernels_.width / kernels_.lanes;
    const std::int64_t vector_bytes = runs_ * kernels_.bytes_per_run;
    const Borrowed<runtime::Scratch, QuantizedKernels> scratch;
    std::byte* const panel = scratch->reserve(vectors * vector_bytes);
    for (std::int64_t column = 0; column < columns; column += kernels_.width) {
      for (std::int64_t vector = 0; vector < vectors; ++vector) {
        kernels_.unpack(weight + (column + vector * kernels_.lanes) * pitch_, pitch_, runs_,
                        panel + vector * vector_bytes);
      }
      for (std::int64_t row = 0; row < tile.rows; row += kTileRows) {
        kernels_.tiles[std::min(kTileRows, tile.rows - row) - 1](
            {x + row * runs_, runs_, panel, vector_bytes, place.at(row, column * kSize).data,
             place.pitch});
      }
    }
  }

  const QuantizedKernels& kernels_;
  std::int64_t rows_, columns_, runs_, pitch_;
  const float* x_;
  const std::byte* weight_;
  Output output_;
  /// Tile by tile.
  RoundedRun* rounded_ = nullptr;
};

}  // namespace

void add_integer_matmul(runtime::Registry& registry) {
  registry.add<runtime::IntegerMatmul>(
      {.run = [](const runtime::IntegerMatmul& problem,
                 const runtime::Addresses& at) { IntegerMatmulRun(problem, at).run(); },
       .abilities = {.epilogue = true}});
}

}  // namespace frit::cpu
