#pragma once

#include <algorithm>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "backends/cpu/microkernels/vectors.hpp"

namespace frit::cpu {

template <typename Unit, typename T, Left kLeft, int kRows, int kVectors>
struct TileKernel {
  using L = Lanes<Unit, T>;
  using Vector = typename L::Vector;
  using Sums = Vector[kRows][kVectors];
  static constexpr std::int64_t kPanels = (kVectors + Unit::kVectors - 1) / Unit::kVectors;

  [[gnu::always_inline]] static void run(Tile& tile, std::int64_t first_column,
                                         std::int64_t groups) {
    const std::byte* right =
        tile.right + first_column / (Unit::kVectors * L::kCount) * tile.panel_step;
    for (std::int64_t column = first_column * L::kSize; groups > 0; --groups) {
      Sums sums;
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[row][v] = Vector{};
#pragma GCC unroll 4
        for (int at = 0; at < kVectors * L::kBytes; at += kCacheLine)
          prefetch(reinterpret_cast<std::uintptr_t>(tile.result[row]) + column + at);
      }
      for (const Segment& segment : tile.segments)
        add_terms(sums, tile, segment, right, kLeft == Left::kLanewise ? column : 0);
      tile.adds ? finish<true>(sums, tile, column) : finish<false>(sums, tile, column);
      column += kVectors * L::kBytes;
      right += kPanels * tile.panel_step;
    }
  }

 private:
  [[gnu::always_inline]] static void add_terms(Sums& sums, Tile& tile, const Segment& segment,
                                               const std::byte* panel, std::int64_t column) {
    const std::int64_t left_step = tile.left_step, right_step = tile.right_step;
    std::int64_t left = segment.left + column, right = segment.right;
    std::int64_t rest = segment.length;
    // The usual steps are constants in the addresses.
    if constexpr (kLeft == Left::kBroadcast && kRows == Tile::kMostRows &&
                  kVectors == Unit::kVectors && std::is_floating_point_v<T>) {
      constexpr std::int64_t kPanelStep = kVectors * L::kBytes;
      const bool is_usual = left_step == L::kSize && right_step == kPanelStep;
      for (; is_usual && rest >= Lookahead::kInterval; rest -= Lookahead::kInterval) {
        tile.lookaheads[0].step();
        tile.lookaheads[1].step();
#pragma GCC unroll 16
        for (int i = 0; i < Lookahead::kInterval; ++i)
          add_term(sums, tile, left + i * L::kSize, panel + right + i * kPanelStep);
        left += Lookahead::kInterval * L::kSize;
        right += Lookahead::kInterval * kPanelStep;
      }
    }
    for (; rest > 0; rest -= Lookahead::kInterval) {
      tile.lookaheads[0].step();
      tile.lookaheads[1].step();
      std::int64_t count = std::min(rest, Lookahead::kInterval);
      do {
        add_term(sums, tile, left, panel + right);
        left += left_step;
        right += right_step;
      } while (--count != 0);
    }
  }

  [[gnu::always_inline]] static void add_term(Sums& sums, const Tile& tile, std::int64_t left,
                                              const std::byte* right) {
    Vector factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      L::load(factors[v],
              right + v / Unit::kVectors * tile.panel_step + v % Unit::kVectors * L::kBytes);
    }
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kLeft == Left::kBroadcast) {
          L::multiply_add(sums[row][v], L::element(tile.left[row] + left), factors[v]);
        } else {
          Vector own;
          L::load(own, tile.left[row] + left + v * L::kBytes);
          L::multiply_add(sums[row][v], own, factors[v]);
        }
      }
    }
  }

  template <bool kAdds>
  [[gnu::always_inline]] static void finish(const Sums& sums, const Tile& tile,
                                            std::int64_t column) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      std::byte* const result = tile.result[row] + column;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        Vector total{};
        if constexpr (kAdds) L::load(total, result + v * L::kBytes);
        total += sums[row][v];
        L::store(result + v * L::kBytes, total);
      }
    }
  }
};

}  // namespace frit::cpu
