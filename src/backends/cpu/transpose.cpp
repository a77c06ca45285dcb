#include "backends/cpu/transpose.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace frit::cpu {
namespace {

template <typename T>
struct Square {
  static constexpr std::size_t kSide = 16 / sizeof(T);
  /// A bare vector would lose its attribute as a template's argument.
  struct Line {
    T lanes [[gnu::vector_size(16)]];
  };

  template <std::size_t kFrom, std::size_t... kLane>
  static Line interleave(Line a, Line b, std::index_sequence<kLane...>) {
    return {__builtin_shufflevector(a.lanes, b.lanes, (kFrom + kLane / 2 + kLane % 2 * kSide)...)};
  }

  /// Each perfect shuffle moves one bit of a position from the column's number to the row's.
  static void transpose(const T* source, std::int64_t pitch, T* target, std::int64_t target_pitch) {
    constexpr std::make_index_sequence<kSide> kLanes;
    std::array<Line, kSide> lines;
    std::array<Line, kSide> next;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kSide; ++i, source += pitch)
      std::memcpy(&lines[i], source, sizeof(Line));
#pragma GCC unroll 4
    for (std::size_t round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kSide / 2; ++i) {
        next[2 * i] = interleave<0>(lines[i], lines[i + kSide / 2], kLanes);
        next[2 * i + 1] = interleave<kSide / 2>(lines[i], lines[i + kSide / 2], kLanes);
      }
      lines = next;
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kSide; ++i, target += target_pitch)
      std::memcpy(target, &lines[i], sizeof(Line));
  }
};

template <typename T>
void transpose_as(const void* from, std::int64_t pitch, std::int64_t rows, std::int64_t columns,
                  void* to, std::int64_t target_pitch) {
  constexpr auto kSide = static_cast<std::int64_t>(Square<T>::kSide);
  constexpr std::int64_t kPerLine = 4 * kSide;
  constexpr std::int64_t kColumnsAhead = 8;
  const T* const source = static_cast<const T*>(from);
  T* const target = static_cast<T*>(to);
  const std::int64_t whole_rows = rows / kSide * kSide;
  const std::int64_t whole_columns = columns / kSide * kSide;
  for (std::int64_t column = 0; column < whole_columns; column += kSide) {
    const std::int64_t ahead =
        std::min(column + std::max(kColumnsAhead, kSide), whole_columns - kSide);
    for (std::int64_t row = 0; row < whole_rows; row += kSide) {
      for (std::int64_t i = 0; row % kPerLine == 0 && i < kSide; ++i)
        __builtin_prefetch(source + (ahead + i) * pitch + row);
      Square<T>::transpose(source + column * pitch + row, pitch,
                           target + row * target_pitch + column, target_pitch);
    }
  }
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t row = column < whole_columns ? whole_rows : 0; row < rows; ++row)
      std::memcpy(target + row * target_pitch + column, source + column * pitch + row, sizeof(T));
  }
}

}  // namespace

void transpose(std::size_t element_size, const void* source, std::int64_t source_pitch,
               std::int64_t rows, std::int64_t columns, void* target, std::int64_t target_pitch) {
  const auto function = element_size == 1   ? transpose_as<std::uint8_t>
                        : element_size == 2 ? transpose_as<std::uint16_t>
                        : element_size == 4 ? transpose_as<std::uint32_t>
                                            : transpose_as<std::uint64_t>;
  function(source, source_pitch, rows, columns, target, target_pitch);
}

}  // namespace frit::cpu
