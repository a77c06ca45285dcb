#pragma once

// Products with a few rows. They are bound by memory, so the right operand is never copied. Lanes
// hold different columns of the result, since each sum is one chain.

#include <algorithm>

#include "backends/cpu/microkernels/microkernels.hpp"
#include "backends/cpu/microkernels/vectors.hpp"
#include "ir/core/program.hpp"

namespace frit::cpu {

/// Two vectors of columns go side by side, to hide the latency of their chains.
inline constexpr int kTransposedVectors = 2;

/// Which chains of a product by columns go side by side.
enum class Chains : std::uint8_t {
  /// Each lane takes a run of columns, one after the other. Memory serves a few long streams far
  /// faster than many short ones.
  kStreams,
  /// The same, but the two vectors are two blocks of the same columns. That halves the lines that
  /// compete for a set of the cache.
  kBlocks,
  /// Three vectors of adjacent columns. Short ones are likely to be in cache, as attention's keys
  /// are, where the chains' latency is the limit.
  kNeighbours,
  /// One vector of adjacent columns, while the next ones are prefetched in the order of memory.
  /// AVX-512 would otherwise have more streams than memory serves well.
  kOneStream,
  /// As `kStreams`, with three vectors. Two chains of 8-byte elements cannot keep up with L3.
  kMoreStreams,
};

/// For a right operand that is contiguous along K, as a linear layer's weight is. It is transposed
/// in registers.
template <typename Unit, typename T, typename Stored, int kRows, Chains kChains = Chains::kStreams>
struct ProductByColumns {
  static constexpr bool kPairsBlocks = kChains == Chains::kBlocks;
  static constexpr bool kIsOneStream = kChains == Chains::kOneStream;
  static constexpr bool kTakesAdjacent = kChains == Chains::kNeighbours || kIsOneStream;
  static constexpr int kVectors =
      kIsOneStream                                                        ? 1
      : kChains == Chains::kNeighbours || kChains == Chains::kMoreStreams ? 3
                                                                          : kTransposedVectors;
  using L = Lanes<Unit, T>;
  using Vector = typename L::Vector;
  using Sums = Vector[kRows][kVectors];
  static constexpr std::int64_t kStored = sizeof(Stored), kStep = 16 / kStored;
  static constexpr std::int64_t kColumns = (kPairsBlocks ? 1 : kVectors) * L::kCount;
  /// How far the second vector is from the first, in columns and along K.
  static constexpr std::int64_t kAcross = kPairsBlocks ? 0 : L::kCount;
  static constexpr std::int64_t kAlong = kPairsBlocks ? ir::kContractBlock : 0;

  [[gnu::always_inline]] static void run(const MatrixVector& product) {
    if constexpr (kChains == Chains::kStreams && kRows == 1 && kStored == 2) {
      constexpr int kPair = 2 * ir::kContractBlock;
      if (is_crowded(product.right_pitch) && product.k % kPair == 0)
        return ProductByColumns<Unit, T, Stored, kRows, Chains::kBlocks>::run(product);
    } else if constexpr (kChains == Chains::kStreams && kRows == 1 &&
                         std::is_same_v<Stored, float>) {
      constexpr std::int64_t kShort = 128, kManyColumns = 8 * kColumns;
      if (product.k <= kShort && product.columns >= kManyColumns)
        return ProductByColumns<Unit, T, Stored, kRows, Chains::kNeighbours>::run(product);
    }
    if constexpr (kChains == Chains::kStreams && L::kBytes == kCacheLine) {
      constexpr std::int64_t kLongestInL2 = 4096;
      if (product.right_pitch == product.k * kStored && product.k <= kLongestInL2)
        return ProductByColumns<Unit, T, Stored, kRows, Chains::kOneStream>::run(product);
    }
    if constexpr (kChains == Chains::kStreams && kRows == 1 && std::is_same_v<Stored, double>) {
      if (product.columns >= 8 * kColumns && !is_crowded(product.right_pitch))
        return ProductByColumns<Unit, T, Stored, kRows, Chains::kMoreStreams>::run(product);
    }
    constexpr std::int64_t kCrowdedStride = 512;
    for (std::int64_t done = 0; done < product.columns;) {
      std::int64_t length = std::max<std::int64_t>((product.columns - done) / kColumns, 1);
      if (kTakesAdjacent) length = 1;
      // Streams at such a stride would share a few of the cache's sets.
      if (length % 2 == 0 && length * product.right_pitch % kCrowdedStride == 0) --length;
      // The last group may overlap the one before.
      done = std::min(done, product.columns - kColumns);
      for (std::int64_t i = 0; i < length; ++i) run_group(product, done + i, length);
      done += length * kColumns;
    }
  }

 private:
  static constexpr std::int64_t kBytesAhead = kPairsBlocks ? 2 * kAlong * kStored : 512;
  static constexpr std::int64_t kStepsPerLine = kCacheLine / 16;

  /// For the columns that lie `spacing` apart from `column` on.
  [[gnu::always_inline]] static void run_group(const MatrixVector& product, std::int64_t column,
                                               std::int64_t spacing) {
    const std::int64_t pitch = spacing * product.right_pitch;
    const std::byte* const right = product.right + column * product.right_pitch;
    Sums totals;
    for_sums([&](int row, int v) { totals[row][v] = Vector{}; });
    for (std::int64_t first = 0; first < product.k; first += ir::kContractBlock + kAlong) {
      const std::int64_t end = std::min(first + ir::kContractBlock, product.k);
      Sums sums;
      for_sums([&](int row, int v) { sums[row][v] = Vector{}; });
      std::int64_t k = first;
      for (; k + kStep <= end; k += kStep) {
        prefetch_for_step(reinterpret_cast<std::uintptr_t>(right), pitch, k);
        add_step(sums, product, right, pitch, k);
      }
      for (; !kPairsBlocks && k < end; ++k) add_one(sums, product, right, pitch, k);
      for_sums([&](int row, int v) { totals[row][kPairsBlocks ? 0 : v] += sums[row][v]; });
    }
    for (int row = 0; row < kRows; ++row) {
      std::byte* const result = product.result + row * product.result_pitch + column * L::kSize;
      const auto* const own = reinterpret_cast<const std::byte*>(totals[row]);
      for (int i = 0; i < kColumns; ++i)
        std::memcpy(result + i * spacing * L::kSize, own + i * L::kSize, L::kSize);
    }
  }

  /// As many lines as the step reads.
  [[gnu::always_inline]] static void prefetch_for_step(std::uintptr_t right, std::int64_t pitch,
                                                       std::int64_t k) {
    const std::uintptr_t ahead = right + (kTakesAdjacent ? kColumns * pitch : kBytesAhead);
    if constexpr (kIsOneStream) {
#pragma GCC unroll 8
      for (int line = 0; line < kColumns / kStepsPerLine; ++line)
        prefetch(ahead + k * kStored * kColumns + line * kCacheLine);
    } else {
      const std::uintptr_t first = ahead + k * kStored + (k / kStep & (kStepsPerLine - 1)) * pitch;
#pragma GCC unroll 8
      for (int i = 0; i < kVectors * L::kCount; i += kStepsPerLine)
        prefetch(first + i % kColumns * pitch + i / kColumns * kAlong * kStored);
    }
  }

  [[gnu::always_inline]] static void for_sums(const auto& body) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) body(row, v);
    }
  }

  [[gnu::always_inline]] static void add_term(Sums& sums, int v, const MatrixVector& product,
                                              std::int64_t k, const Vector& factors) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      L::multiply_add(sums[row][v],
                      L::element(product.left + row * product.left_pitch + k * L::kSize), factors);
    }
  }

  [[gnu::always_inline]] static void add_step(Sums& sums, const MatrixVector& product,
                                              const std::byte* right, std::int64_t pitch,
                                              std::int64_t k) {
    Vector terms[kVectors][L::kSide];
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v)
      L::load_transposed(terms[v], right + v * kAcross * pitch + (k + v * kAlong) * kStored, pitch);
#pragma GCC unroll 8
    for (int i = 0; i < kStep; ++i) {
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) {
        Vector factors = terms[v][i * L::kSide / kStep];
        if constexpr (!std::is_same_v<Stored, T>)
          L::template widen_of_pairs<Stored>(factors, i % 2);
        add_term(sums, v, product, k + v * kAlong + i, factors);
      }
    }
  }

  [[gnu::always_inline]] static void add_one(Sums& sums, const MatrixVector& product,
                                             const std::byte* right, std::int64_t pitch,
                                             std::int64_t k) {
    T elements[kColumns];
    for (int i = 0; i < kColumns; ++i)
      elements[i] = L::template element<Stored>(right + i * pitch + k * kStored);
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) {
      Vector factors;
      std::memcpy(&factors, elements + v * kAcross, L::kBytes);
      add_term(sums, v, product, k, factors);
    }
  }
};

/// For a right operand with contiguous rows. A few of those at a time are added to chains that wait
/// in L1.
template <typename Unit, typename T, typename Stored, int kRows>
struct ProductByRows {
  using L = Lanes<Unit, T>;
  using Vector = typename L::Vector;
  using Sums = Vector[MatrixVector::kMostColumns / L::kCount][kRows];
  static constexpr std::int64_t kStored = sizeof(Stored), kAtOnce = kRows == 1 ? 8 : 4;

  [[gnu::always_inline]] static void run(const MatrixVector& product) {
    const std::int64_t vectors = product.columns / L::kCount;
    Sums sums;
    for (std::int64_t first = 0; first < product.k; first += ir::kContractBlock) {
      const std::int64_t end = std::min(first + ir::kContractBlock, product.k);
      std::memset(sums, 0, vectors * sizeof(sums[0]));
      std::int64_t k = first;
      for (; k + kAtOnce <= end; k += kAtOnce) add_terms<kAtOnce>(sums, product, vectors, k);
      for (; k < end; ++k) add_terms<1>(sums, product, vectors, k);
      for (int row = 0; row < kRows; ++row) {
        for (std::int64_t v = 0; v < vectors; ++v) {
          std::byte* const result = product.result + row * product.result_pitch + v * L::kBytes;
          Vector total{};
          if (first > 0) L::load(total, result);
          total += sums[v][row];
          L::store(result, total);
        }
      }
    }
  }

 private:
  template <int kCount>
  [[gnu::always_inline]] static void add_terms(Sums& sums, const MatrixVector& product,
                                               std::int64_t vectors, std::int64_t k) {
    const std::int64_t pitch = product.right_pitch;
    T factors[kRows][kCount];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kCount; ++i) {
      factors[i / kCount][i % kCount] =
          L::element(product.left + i / kCount * product.left_pitch + (k + i % kCount) * L::kSize);
    }
    const std::byte* right = product.right + k * pitch;
    for (std::int64_t v = 0; v < vectors; ++v, right += L::kCount * kStored) {
      Vector terms[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) {
        L::template load<Stored>(terms[i], right + i * pitch);
        prefetch(reinterpret_cast<std::uintptr_t>(right) + (i + 8) * pitch);
      }
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        Vector sum = sums[v][row];
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) L::multiply_add(sum, factors[row][i], terms[i]);
        sums[v][row] = sum;
      }
    }
  }
};

/// One short sum, of contiguous operands. Four blocks go side by side, each on a whole vector.
template <typename Unit, typename T>
struct DotProduct {
  using L = Lanes<Unit, T>;
  using Vector = typename L::Vector;
  static constexpr std::int64_t kChains = 4;

  [[gnu::always_inline]] static void run(const MatrixVector& product) {
    T total = 0;
    for (std::int64_t first = 0; first < product.k; first += kChains * ir::kContractBlock) {
      Vector sums[kChains] = {};
      for (std::int64_t k = first; k < std::min(first + ir::kContractBlock, product.k); ++k) {
#pragma GCC unroll 4
        for (int chain = 0; chain < kChains; ++chain) {
          const std::int64_t term = k + std::int64_t{chain} * ir::kContractBlock;
          if (term >= product.k) break;
          L::multiply_add(sums[chain], L::element(product.left + term * L::kSize),
                          L::element(product.right + term * L::kSize) - Vector{});
        }
      }
#pragma GCC unroll 4
      for (const Vector& sum : sums) total += sum[0];
    }
    std::memcpy(product.result, &total, sizeof(T));
  }
};

}  // namespace frit::cpu
