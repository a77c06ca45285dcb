#pragma once

// A matmul's microkernels: the innermost loop, on a tile of the result that stays in registers.

#include <array>
#include <bit>
#include <cstdint>

#include "runtime/settings.hpp"

namespace frit::cpu {

/// Rows of memory that will be needed soon. Microkernels prefetch them a few cache lines at a time,
/// which hides the latency behind their arithmetic.
class Lookahead {
 public:
  static constexpr std::int64_t kLine = 64;

  Lookahead() = default;
  /// All but `rows` are in bytes. Each `step` fetches `pace` lines.
  Lookahead(const void* first, std::int64_t rows, std::int64_t length, std::int64_t pitch, int pace)
      : row_(reinterpret_cast<std::uintptr_t>(first)),
        rows_(rows),
        length_(length),
        pitch_(pitch),
        pace_(pace) {}

  [[gnu::always_inline]] void step() {
    for (int i = 0; i < pace_ && rows_ > 0; ++i) {
      prefetch<2>(row_ + at_);
      at_ += kLine;
      if (at_ < length_) continue;
      at_ = 0;
      row_ += pitch_;
      --rows_;
    }
  }

  /// It takes a number, since the address may lie outside any array.
  template <int kLocality>
  [[gnu::always_inline]] static void prefetch(std::uintptr_t address) {
    __builtin_prefetch(std::bit_cast<const void*>(address), 0, kLocality);
  }

 private:
  std::uintptr_t row_ = 0;
  std::int64_t at_ = 0, rows_ = 0, length_ = 0, pitch_ = 0;
  int pace_ = 0;
};

/// Each element of the result is one ascending chain of multiplications and additions, from zero.
template <typename T>
struct Tile {
  static constexpr std::int64_t kMostRows = 6, kMostVectors = 4;
  /// The lookahead takes one step for this many along K.
  static constexpr std::int64_t kLookaheadInterval = 16;

  const T* left;
  std::int64_t row_stride, k_stride;
  /// For each index along K, as many vectors as the tile is wide.
  const T* right;
  std::int64_t k_size;
  T* result;
  std::int64_t result_pitch;
  /// Whether the chains are added to what the result holds.
  bool adds;
  Lookahead* lookahead;
};

template <typename T>
using Microkernel = void (*)(const Tile<T>&);

template <typename T>
struct Microkernels {
  std::int64_t lanes, most_vectors;
  /// Indexed by the tile's rows and then by its vectors, both less one.
  std::array<std::array<Microkernel<T>, Tile<T>::kMostVectors>, Tile<T>::kMostRows> by_size;
};

/// For float and double.
template <typename T>
const Microkernels<T>& microkernels_for(runtime::VectorUnit unit);

}  // namespace frit::cpu
