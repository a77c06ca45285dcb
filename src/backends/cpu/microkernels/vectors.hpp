#pragma once

// What the microkernels are written in. A *unit* is a struct with a vector's bytes, the vectors of
// a panel, the few operations that need its own instructions, and `run`, which compiles a kernel
// for it. Vectors go by reference, since the functions in between are not compiled for any unit.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/half.hpp"

namespace frit::cpu {

template <typename T, std::size_t kBytes>
struct VectorHolder {
  T lanes [[gnu::vector_size(kBytes)]];
};
template <typename T, std::size_t kBytes>
using VectorOf = decltype(VectorHolder<T, kBytes>::lanes);

/// Calls `f` with each number below `kCount`, as a constant.
template <int kCount>
[[gnu::always_inline]] constexpr void for_constants(const auto& f) {
  if constexpr (kCount > 0) {
    for_constants<kCount - 1>(f);
    f(std::integral_constant<int, kCount - 1>());
  }
}

/// How an operand's elements are stored, if not in the dtype of the sums.
struct Float16 {
  std::uint16_t bits;
};
struct Bfloat16 {
  std::uint16_t bits;
};

template <typename Unit, typename T>
struct Lanes {
  using Vector = VectorOf<T, Unit::kBytes>;
  using Words = VectorOf<std::uint32_t, Unit::kBytes>;
  using Halves = VectorOf<std::uint16_t, Unit::kBytes / 2>;
  static constexpr std::int64_t kBytes = Unit::kBytes, kSize = sizeof(T), kCount = kBytes / kSize;
  /// The elements in 16 bytes, within which shuffles are cheap.
  static constexpr std::int64_t kSide = 16 / kSize;

  template <typename Stored = T>
  [[gnu::always_inline]] static T element(const std::byte* address) {
    Stored stored;
    std::memcpy(&stored, address, sizeof(stored));
    if constexpr (std::is_same_v<Stored, Float16>) {
      return widen_float16(stored.bits);
    } else if constexpr (std::is_same_v<Stored, Bfloat16>) {
      return widen_bfloat16(stored.bits);
    } else {
      return stored;
    }
  }

  template <typename Stored = T>
  [[gnu::always_inline]] static void load(Vector& vector, const std::byte* address) {
    if constexpr (std::is_same_v<Stored, T>) {
      std::memcpy(&vector, address, kBytes);
    } else {
      Halves halves;
      std::memcpy(&halves, address, sizeof(halves));
      Unit::widen(vector, halves, Stored{});
    }
  }

  [[gnu::always_inline]] static void store(std::byte* address, const Vector& vector) {
    std::memcpy(address, &vector, kBytes);
  }

  /// `sum += a * b`, rounded once. `a` is a vector or an element.
  [[gnu::always_inline]] static void multiply_add(Vector& sum, const auto& a, const Vector& b) {
    if constexpr (std::is_floating_point_v<T>) {
      Unit::multiply_add(sum, a, b);
    } else {
      sum += a * b;
    }
  }

  /// 16 bytes from each of the addresses that lie `pitch` apart.
  [[gnu::always_inline]] static void load_pieces(Vector& vector, const std::byte* first,
                                                 std::int64_t pitch) {
    VectorOf<float, Unit::kBytes> pieces;
    Unit::load_pieces(pieces, first, pitch);
    std::memcpy(&vector, &pieces, kBytes);
  }

  /// Reads 16 bytes from each of `kCount` rows. Lane r of `columns[c]` is element c of row r.
  [[gnu::always_inline]] static void load_transposed(Vector (&columns)[kSide],
                                                     const std::byte* first, std::int64_t pitch) {
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) load_pieces(columns[i], first + i * pitch, kSide * pitch);
    transpose_pieces(columns);
  }

  /// Transposes each square that has the same 16 bytes of all the vectors.
  [[gnu::always_inline]] static void transpose_pieces(Vector (&columns)[kSide]) {
    // Each perfect shuffle moves one bit of a position from the column's number to the row's.
#pragma GCC unroll 2
    for (int round = 1; round < kSide; round *= 2) {
      Vector next[kSide];
#pragma GCC unroll 2
      for (int i = 0; i < kSide / 2; ++i) {
        interleave<0>(next[2 * i], columns[i], columns[i + kSide / 2], kAll);
        interleave<kSide / 2>(next[2 * i + 1], columns[i], columns[i + kSide / 2], kAll);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kSide; ++i) columns[i] = next[i];
    }
  }

  /// Widens the first or the second of the two halves that each lane holds.
  template <typename Stored>
  [[gnu::always_inline]] static void widen_of_pairs(Vector& vector, int which) {
    Words words;
    std::memcpy(&words, &vector, kBytes);
    if constexpr (std::is_same_v<Stored, Bfloat16>) {
      words = which == 0 ? words << 16 : words & 0xffff0000U;
      std::memcpy(&vector, &words, kBytes);
    } else {
      if (which == 1) words >>= 16;
      const Halves halves = __builtin_convertvector(words, Halves);
      Unit::widen(vector, halves, Stored{});
    }
  }

 private:
  static constexpr std::make_index_sequence<kCount> kAll{};

  template <std::size_t kFrom, std::size_t... kLane>
  [[gnu::always_inline]] static void interleave(Vector& result, const Vector& a, const Vector& b,
                                                std::index_sequence<kLane...>) {
    result = __builtin_shufflevector(
        a, b, (kLane / kSide * kSide + kFrom + kLane % kSide / 2 + kLane % 2 * kCount)...);
  }
};

}  // namespace frit::cpu
