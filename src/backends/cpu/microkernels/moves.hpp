#pragma once

// The loops that pack operands and put results in their places.

#include <algorithm>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "backends/cpu/microkernels/vectors.hpp"

namespace frit::cpu {

template <typename Unit, typename T, typename Stored>
struct GatherKernel {
  using L = Lanes<Unit, T>;

  [[gnu::always_inline]] static void run(const Move& given) {
    const Move move = given;
    for (std::int64_t row = 0; row < move.rows; ++row) {
      const std::byte* const source = move.source + row * move.row_stride;
      std::byte* const target = move.target + row * move.pitch;
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < move.columns; ++i) {
        const T value = L::template element<Stored>(source + i * move.column_stride);
        std::memcpy(target + i * L::kSize, &value, L::kSize);
      }
    }
  }
};

template <typename Unit, typename T, typename Stored>
struct CopyKernel {
  using L = Lanes<Unit, T>;
  static constexpr std::int64_t kStored = sizeof(Stored), kWidth = Unit::kVectors * L::kCount;

  [[gnu::always_inline]] static void run(const Move& given) {
    const Move move = given;
    const std::int64_t panel_step = move.panel_step != 0 ? move.panel_step : kWidth * L::kSize;
    for (std::int64_t row = 0; row < move.rows; ++row) {
      const std::byte* source = move.source + row * move.row_stride;
      std::byte* target = move.target + row * move.pitch;
      std::int64_t rest = move.columns;
      for (; rest > kWidth; rest -= kWidth, source += kWidth * kStored, target += panel_step) {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < kWidth; i += L::kCount) copy_vector(source, target, i);
      }
      std::int64_t i = 0;
      for (; i + L::kCount <= rest; i += L::kCount) copy_vector(source, target, i);
      for (; i < rest; ++i) {
        const T value = L::template element<Stored>(source + i * kStored);
        std::memcpy(target + i * L::kSize, &value, L::kSize);
      }
    }
  }

 private:
  [[gnu::always_inline]] static void copy_vector(const std::byte* source, std::byte* target,
                                                 std::int64_t column) {
    typename L::Vector vector;
    L::template load<Stored>(vector, source + column * kStored);
    L::store(target + column * L::kSize, vector);
  }
};

/// The last rows and columns overlap those before.
template <typename Unit, typename T>
struct TransposeKernel {
  using L = Lanes<Unit, T>;
  static constexpr std::int64_t kPerLine = kCacheLine / L::kSize;

  [[gnu::always_inline]] static void run(const Move& given) {
    const Move move = given;
    if (move.columns < L::kCount || move.rows < L::kSide)
      return GatherKernel<Unit, T, T>::run(move);
    // A line of each source column at a time becomes a line of each target row.
    for (std::int64_t first = 0; first < move.columns; first += kPerLine) {
      const std::int64_t end = std::min(first + kPerLine, move.columns);
      for (std::int64_t top = 0; top < move.rows; top += kPerLine) {
        for (std::int64_t column = first; column < end; column += L::kCount) {
          turn(move, top, std::min(top + kPerLine, move.rows),
               std::min(column, move.columns - L::kCount));
        }
      }
    }
  }

 private:
  [[gnu::always_inline]] static void turn(const Move& move, std::int64_t top, std::int64_t bottom,
                                          std::int64_t column) {
    const std::byte* const source = move.source + column * move.column_stride;
#pragma GCC unroll 16
    for (int i = 0; i < L::kCount; ++i) {
      prefetch(reinterpret_cast<std::uintptr_t>(source) + top * L::kSize +
               (kPerLine + i) * move.column_stride);
    }
    for (std::int64_t next = top; next < bottom; next += L::kSide) {
      const std::int64_t row = std::min(next, move.rows - L::kSide);
      typename L::Vector rows[L::kSide];
      L::load_transposed(rows, source + row * L::kSize, move.column_stride);
#pragma GCC unroll 4
      for (int i = 0; i < L::kSide; ++i)
        L::store(move.target + (row + i) * move.pitch + column * L::kSize, rows[i]);
    }
  }
};

template <typename Unit, typename T>
struct AddKernel {
  using L = Lanes<Unit, T>;

  [[gnu::always_inline]] static void run(const Move& given) {
    const Move move = given;
    for (std::int64_t row = 0; row < move.rows; ++row) {
      const auto* const source = reinterpret_cast<const T*>(move.source + row * move.row_stride);
      auto* const target = reinterpret_cast<T*>(move.target + row * move.pitch);
#pragma omp simd
      for (std::int64_t i = 0; i < move.columns; ++i) target[i] += source[i];
    }
  }
};

template <typename T>
struct FiniteKernel {
  [[gnu::always_inline]] static bool run(const std::byte* elements, std::int64_t count) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto* const values = reinterpret_cast<const T*>(elements);
      std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> others = 0;
#pragma omp simd reduction(| : others)
      for (std::int64_t i = 0; i < count; ++i) others |= values[i] * 0 != 0 ? -1 : 0;
      return others == 0;
    }
    return true;
  }
};

}  // namespace frit::cpu
