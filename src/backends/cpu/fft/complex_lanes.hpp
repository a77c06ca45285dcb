#pragma once

// Moves complex numbers between memory, where their parts alternate, and a vector for each part.

#include <algorithm>
#include <array>

#include "backends/cpu/fft/kernels.hpp"
#include "backends/cpu/microkernels/vectors.hpp"
#include "backends/fft/butterflies.hpp"

namespace frit::cpu {

/// How the lanes' numbers lie in memory.
enum class Spacing : std::uint8_t { kAscending, kDescending, kShared, kAny };

/// As many neighbouring columns as there are lanes. With fewer, the spare lanes repeat the last.
template <typename Unit, typename T, Spacing kSpacing>
class ComplexLanes {
 public:
  using Vector = typename Lanes<Unit, T>::Vector;
  using Number = fft_steps::Complex<Unit, Vector>;
  static constexpr std::int64_t kCount = Lanes<Unit, T>::kCount, kSize = 2 * sizeof(T);

  /// Shuffles are cheap within *pieces* of 16 bytes.
  static constexpr std::int64_t kPiece = 16, kPerPiece = kPiece / kSize;

  /// The lanes are in the order that needs no shuffle between pieces.
  static constexpr std::int64_t column_of(std::int64_t lane) {
    return lane / kPerPiece % 2 * (kCount / 2) + lane / (2 * kPerPiece) * kPerPiece +
           lane % kPerPiece;
  }

  [[gnu::always_inline]] ComplexLanes(const ComplexColumns& all, std::int64_t first,
                                      std::int64_t count)
      : data_(all.data + first * all.column_stride), row_stride_(all.row_stride) {
    if constexpr (kSpacing == Spacing::kDescending) data_ -= (kCount - 1) * kSize;
    if constexpr (kSpacing == Spacing::kAny) {
#pragma GCC unroll 16
      for (std::int64_t column = 0; column < kCount; ++column)
        offsets_[column] = std::min(column, count - 1) * all.column_stride;
    }
  }

  [[gnu::always_inline]] static Number shared(const std::byte* address) {
    using L = Lanes<Unit, T>;
    Number z;
    Unit::broadcast(z.re, L::element(address));
    Unit::broadcast(z.im, L::element(address + sizeof(T)));
    return z;
  }

  [[gnu::always_inline]] Number load(std::int64_t row) const {
    const std::byte* const at = data_ + row * row_stride_;
    if constexpr (kSpacing == Spacing::kShared) return shared(at);
    Vector low, high;
    load_part<Unit::kBytes, 0>(low, at);
    load_part<Unit::kBytes, kCount / 2>(high, at);
    return split(low, high, std::make_index_sequence<kCount>());
  }

  [[gnu::always_inline]] void store(std::int64_t row, const Number& z) const {
    std::byte* const at = data_ + row * row_stride_;
    Vector low, high;
    merge<0>(low, z.re, z.im, std::make_index_sequence<kCount>());
    merge<kCount>(high, z.re, z.im, std::make_index_sequence<kCount>());
    store_half(at, 0, low);
    store_half(at, kCount / 2, high);
  }

 private:
  template <std::size_t kBytes>
  using Part = VectorOf<T, kBytes>;
  using Words = VectorOf<double, 16>;

  /// Which of the numbers in memory the lane has, and the reverse.
  static constexpr std::int64_t place_of(std::int64_t lane) {
    return kSpacing == Spacing::kDescending ? kCount - 1 - column_of(lane) : column_of(lane);
  }
  static constexpr std::int64_t lane_of(std::int64_t place) {
    std::int64_t lane = 0;
    while (place_of(lane) != place) ++lane;
    return lane;
  }

  template <std::size_t... kLane>
  [[gnu::always_inline]] static Number split(const Vector& low, const Vector& high,
                                             std::index_sequence<kLane...>) {
    return {__builtin_shufflevector(low, high, 2 * place_of(kLane)...),
            __builtin_shufflevector(low, high, (2 * place_of(kLane) + 1)...)};
  }

  template <std::size_t kFrom, std::size_t... kLane>
  [[gnu::always_inline]] static void merge(Vector& half, const Vector& re, const Vector& im,
                                           std::index_sequence<kLane...>) {
    half = __builtin_shufflevector(re, im, (lane_of((kFrom + kLane) / 2) + kLane % 2 * kCount)...);
  }

  /// So many bytes of numbers, from the one at place `kFirst` on.
  template <std::size_t kBytes, std::int64_t kFirst>
  [[gnu::always_inline]] void load_part(Part<kBytes>& part, const std::byte* at) const {
    if constexpr (kSpacing != Spacing::kAny) {
      std::memcpy(&part, at + kFirst * kSize, kBytes);
    } else if constexpr (kBytes == kSize) {
      std::memcpy(&part, at + offsets_[kFirst], kBytes);
    } else if constexpr (kBytes == sizeof(Words)) {
      using L = Lanes<Unit, double>;
      const Words words{L::element(at + offsets_[kFirst]), L::element(at + offsets_[kFirst + 1])};
      std::memcpy(&part, &words, kBytes);
    } else {
      Part<kBytes / 2> low, high;
      load_part<kBytes / 2, kFirst>(low, at);
      load_part<kBytes / 2, kFirst + kBytes / 2 / kSize>(high, at);
      join(part, low, high, std::make_index_sequence<kBytes / sizeof(T)>());
    }
  }

  [[gnu::always_inline]] void store_half(std::byte* at, std::int64_t first,
                                         const Vector& half) const {
    if constexpr (kSpacing != Spacing::kAny) {
      std::memcpy(at + first * kSize, &half, sizeof(half));
    } else {
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < kCount / 2; ++i)
        std::memcpy(at + offsets_[first + i], reinterpret_cast<const std::byte*>(&half) + i * kSize,
                    kSize);
    }
  }

  template <std::size_t... kLane>
  [[gnu::always_inline]] static void join(auto& whole, const auto& low, const auto& high,
                                          std::index_sequence<kLane...>) {
    whole = __builtin_shufflevector(low, high, kLane...);
  }

  std::byte* data_;
  std::int64_t row_stride_;
  std::array<std::int64_t, kSpacing == Spacing::kAny ? kCount : 0> offsets_{};
};

}  // namespace frit::cpu
