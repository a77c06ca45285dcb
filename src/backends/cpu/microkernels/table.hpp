#pragma once

// Compiles all the microkernels for one unit.

#include "backends/cpu/microkernels/matrix_vector.hpp"
#include "backends/cpu/microkernels/moves.hpp"
#include "backends/cpu/microkernels/tile.hpp"

namespace frit::cpu {

template <typename Unit, typename T, typename Stored>
constexpr Microkernels::Reading make_reading() {
  Microkernels::Reading reading{};
  for_constants<MatrixVector::kMostRows>([&](auto row) {
    reading.by_columns[row] = Unit::template run<ProductByColumns<Unit, T, Stored, row + 1>>;
    reading.by_rows[row] = Unit::template run<ProductByRows<Unit, T, Stored, row + 1>>;
  });
  reading.copy = Unit::template run<CopyKernel<Unit, T, Stored>>;
  reading.gather = Unit::template run<GatherKernel<Unit, T, Stored>>;
  return reading;
}

template <typename Unit, typename T>
constexpr Microkernels make_microkernels() {
  constexpr std::int64_t kLanes = Lanes<Unit, T>::kCount;
  Microkernels all{sizeof(T),
                   kLanes,
                   kLanes * Unit::kVectors,
                   kLanes * kTransposedVectors,
                   {},
                   {make_reading<Unit, T, T>()},
                   Unit::template run<TransposeKernel<Unit, T>>,
                   Unit::template run<AddKernel<Unit, T>>,
                   Unit::template run<FiniteKernel<T>>,
                   Unit::template run<DotProduct<Unit, T>>};
  for_constants<Tile::kMostRows * Tile::kMostVectors>([&](auto number) {
    constexpr int kRows = number / Tile::kMostVectors + 1;
    constexpr int kVectors = number % Tile::kMostVectors + 1;
    // A low tile has too few chains to hide their latency, unless it is wider.
    if constexpr (kVectors <= Unit::kVectors || (kRows <= 2 && kVectors == Tile::kMostVectors)) {
      all.tiles[0][kRows - 1][kVectors - 1] =
          Unit::template run<TileKernel<Unit, T, Left::kBroadcast, kRows, kVectors>>;
      all.tiles[1][kRows - 1][kVectors - 1] =
          Unit::template run<TileKernel<Unit, T, Left::kLanewise, kRows, kVectors>>;
    }
  });
  if constexpr (std::is_same_v<T, float>) {
    all.readings[1] = make_reading<Unit, T, Float16>();
    all.readings[2] = make_reading<Unit, T, Bfloat16>();
  }
  return all;
}

/// Signed integers wrap, so they have the bits of unsigned ones.
template <typename Unit>
const Microkernels& microkernels_of(DType dtype) {
  static constexpr std::array kAll{
      make_microkernels<Unit, float>(), make_microkernels<Unit, double>(),
      make_microkernels<Unit, std::uint32_t>(), make_microkernels<Unit, std::uint64_t>()};
  return kAll[dtype == float32 ? 0 : dtype == float64 ? 1 : size_of(dtype) == 4 ? 2 : 3];
}

}  // namespace frit::cpu
