// This file alone is built with contraction on, so its products and sums become FMAs.

#include "backends/cpu/microkernels.hpp"

#include <algorithm>
#include <cstring>

namespace frit::cpu {
namespace {

using runtime::VectorUnit;

template <typename T, std::size_t kBytes>
struct Vector {
  T lanes [[gnu::vector_size(kBytes)]];
};

template <typename T, std::size_t kBytes, int kRows, int kVectors>
[[gnu::always_inline]] inline void multiply_tile(const Tile<T>& tile) {
  using Lanes = decltype(Vector<T, kBytes>::lanes);
  constexpr std::int64_t kLanes = kBytes / sizeof(T), kSize = sizeof(T);
  const auto address = [](const T* element) { return reinterpret_cast<std::uintptr_t>(element); };
  Lanes sums[kRows][kVectors];
  const T* rows[kRows];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    rows[row] = tile.left + row * tile.row_stride;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = Lanes{};
      Lookahead::prefetch<2>(address(tile.result + row * tile.result_pitch + v * kLanes));
    }
  }
  const T* right = tile.right;
  const std::int64_t stride = tile.k_stride;
  std::int64_t at = 0;
  for (std::int64_t left = tile.k_size; left > 0; left -= Tile<T>::kLookaheadInterval) {
    tile.lookahead->step();
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row)  // For the tile below this one.
      Lookahead::prefetch<2>(address(rows[row] + at) + kRows * tile.row_stride * kSize);
    const T* const end = right + std::min(left, Tile<T>::kLookaheadInterval) * kVectors * kLanes;
    do {
      Lanes factors[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) std::memcpy(&factors[v], right + v * kLanes, kBytes);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[row][v] += rows[row][at] * factors[v];
      }
      at += stride;
      right += kVectors * kLanes;
    } while (right != end);
  }
  T* const result = tile.result;
  const std::int64_t pitch = tile.result_pitch;
  const bool adds = tile.adds;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      Lanes sum = sums[row][v];
      if (adds) {
        Lanes before;
        std::memcpy(&before, result + row * pitch + v * kLanes, kBytes);
        sum += before;
      }
      std::memcpy(result + row * pitch + v * kLanes, &sum, kBytes);
    }
  }
}

// A tile's sums take three quarters of a unit's registers.
struct Baseline {
  static constexpr std::size_t kBytes = 16;
#if defined(__aarch64__)
  static constexpr int kMostVectors = 4;
#else
  static constexpr int kMostVectors = 2;
#endif
  template <typename T, int kRows, int kVectors>
  static void run(const Tile<T>& tile) {
    multiply_tile<T, kBytes, kRows, kVectors>(tile);
  }
};

#if defined(__x86_64__)
struct Avx2 {
  static constexpr std::size_t kBytes = 32;
  static constexpr int kMostVectors = 2;
  template <typename T, int kRows, int kVectors>
  [[gnu::target("avx2,fma")]] static void run(const Tile<T>& tile) {
    multiply_tile<T, kBytes, kRows, kVectors>(tile);
  }
};

struct Avx512 {
  static constexpr std::size_t kBytes = 64;
  static constexpr int kMostVectors = 4;
  template <typename T, int kRows, int kVectors>
  [[gnu::target("avx512f,fma")]] static void run(const Tile<T>& tile) {
    multiply_tile<T, kBytes, kRows, kVectors>(tile);
  }
};
#else
using Avx2 = Baseline;
using Avx512 = Baseline;
#endif

template <typename T, typename Unit>
constexpr Microkernels<T> microkernels_of() {
  constexpr int kWidths = Unit::kMostVectors;
  Microkernels<T> all{Unit::kBytes / sizeof(T), kWidths, {}};
  [&]<int... kNumber>(std::integer_sequence<int, kNumber...>) {
    ((all.by_size[kNumber / kWidths][kNumber % kWidths] =
          Unit::template run<T, kNumber / kWidths + 1, kNumber % kWidths + 1>),
     ...);
  }(std::make_integer_sequence<int, Tile<T>::kMostRows * kWidths>());
  return all;
}

}  // namespace

template <typename T>
const Microkernels<T>& microkernels_for(VectorUnit unit) {
  static constexpr std::array kByUnit{microkernels_of<T, Baseline>(), microkernels_of<T, Avx2>(),
                                      microkernels_of<T, Avx512>()};
  return kByUnit[static_cast<std::size_t>(unit)];
}
template const Microkernels<float>& microkernels_for(VectorUnit);
template const Microkernels<double>& microkernels_for(VectorUnit);

}  // namespace frit::cpu
