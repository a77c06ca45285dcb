#include "backends/cpu/microkernels/microkernels.hpp"

#include <algorithm>

#include "backends/cpu/host.hpp"
#include "base/shape.hpp"

namespace frit::cpu {

Lookahead::Lookahead(const void* first, std::int64_t rows, std::int64_t length, std::int64_t pitch,
                     std::int64_t steps)
    : row_(reinterpret_cast<std::uintptr_t>(first) & -kCacheLine),
      rows_(rows),
      length_(length + static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first) - row_)),
      pitch_(pitch) {
  constexpr std::int64_t kFastestPace = 12;
  const std::int64_t steps_per_row = std::max<std::int64_t>(steps / rows, 1);
  pace_ = std::min(divide_up(length_, steps_per_row * kCacheLine), kFastestPace);
}

void Microkernels::multiply(Tile& tile, std::int64_t rows, std::int64_t columns, Left left) const {
  const auto& by_vectors = tiles[static_cast<std::size_t>(left)][rows - 1];
  const int lane_bits = std::countr_zero(static_cast<std::uint64_t>(lanes));
  std::int64_t done = 0;
  const auto in_groups_of = [&](std::int64_t vectors) {
    const int bits = lane_bits + std::countr_zero(static_cast<std::uint64_t>(vectors));
    const std::int64_t groups = (columns - done) >> bits;
    if (groups > 0) by_vectors[vectors - 1](tile, done, groups);
    done += groups << bits;
  };
  if (by_vectors.back() != nullptr) in_groups_of(Tile::kMostVectors);
  in_groups_of(width >> lane_bits);
  const std::int64_t rest = columns - done;
  if (rest == 0) return;
  const TileKernel last = by_vectors[(rest - 1) >> lane_bits];
  if (rest == whole_vectors(rest)) return last(tile, done, 1);
  // A part of a vector goes through a temporary.
  constexpr std::int64_t kPitch = Tile::kMostVectors * kCacheLine;
  alignas(kCacheLine) std::array<std::byte, Tile::kMostRows * kPitch> sums;
  Tile whole = tile;
  whole.right += (done >> std::countr_zero(static_cast<std::uint64_t>(width))) * tile.panel_step;
  whole.adds = false;
  for (std::int64_t row = 0; row < rows; ++row) {
    whole.result[row] = &sums[row * kPitch];
    if (left == Left::kLanewise) whole.left[row] += done * size;
  }
  last(whole, 0, 1);
  tile.lookaheads = whole.lookaheads;
  const std::int64_t pitch = rows > 1 ? tile.result[1] - tile.result[0] : 0;
  for (std::int64_t row = 0, count = 0; row < rows; row += count) {
    count = 1;
    while (row + count < rows && tile.result[row + count] - tile.result[row] == count * pitch)
      ++count;
    (tile.adds ? add : readings[0].copy)(
        {whole.result[row], kPitch, size, count, rest, tile.result[row] + done * size, pitch});
  }
}

const Microkernels& microkernels_for(DType dtype) {
#if defined(__x86_64__)
  const runtime::VectorUnit unit = vector_unit();
  if (unit == runtime::VectorUnit::kAvx512) return avx512_microkernels(dtype);
  if (unit == runtime::VectorUnit::kAvx2) return avx2_microkernels(dtype);
#endif
  return baseline_microkernels(dtype);
}

}  // namespace frit::cpu
