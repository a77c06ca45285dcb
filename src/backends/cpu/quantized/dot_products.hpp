#pragma once

// Integer dot products, with a row of the weight on each lane. So nothing is ever added across
// lanes, and each lane's floats are summed in the defined order. A *quad* is four neighbouring
// integers in the bytes of a word.

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/microkernels/vectors.hpp"
#include "backends/cpu/quantized/kernels.hpp"

namespace frit::cpu {

/// How a unit multiplies bytes.
enum class Dot : std::uint8_t {
  /// `add_pairs` adds two products to each 16-bit half of a word, and `join_pairs` adds the halves.
  /// `add_signed_pairs` is the slower form, for a weight's bytes that are signed.
  kPairs,
  /// `add_quads` adds all four products to the word. The weight's bytes are unsigned, or signed.
  kUnsignedQuads,
  kSignedQuads,
};

/// How a format's integers meet a unit's instructions. Formats of one form share their tiles.
struct DotForm {
  constexpr DotForm(const BlockFormat& format, Dot dot)
      : quads(format.group / 4), chain(quads), has_offset(format.offset.exists()) {
    // Two products of bytes up to here fit 16 bits.
    constexpr int kMostCode = 127;
    const int least = format.integers.least(), most = format.integers.most();
    is_signed = most - least > kMostCode && dot != Dot::kUnsignedQuads;
    has_zero = !is_signed && least != 0;
    // A chain may wrap around on the way, since only its final sum must fit.
    const auto fitting = static_cast<unsigned>(32767 / (2 * 127 * std::max(-least, most)));
    if (dot == Dot::kPairs) chain = std::min(quads, static_cast<int>(std::bit_floor(fitting)));
  }

  /// The quads of a group, and how many of them are summed before their pairs are joined.
  int quads, chain;
  bool has_offset;
  /// Whether the bytes are the integers themselves. If not, they count up from the least one.
  bool is_signed = false, has_zero = false;
};

/// A group of the weight's, with a row on each lane.
template <typename Unit, DotForm kForm>
struct UnpackedGroup {
  VectorOf<std::uint32_t, Unit::kBytes> quads[kForm.quads];
  /// The scale, and any offset.
  VectorOf<float, Unit::kBytes> factors[kForm.has_offset ? 2 : 1];
};

template <typename Unit, DotForm kForm, int kRows, int kVectors>
struct DotSums {
  using Group = UnpackedGroup<Unit, kForm>;
  using Words = VectorOf<std::uint32_t, Unit::kBytes>;
  using Integers = VectorOf<std::int32_t, Unit::kBytes>;
  using Floats = VectorOf<float, Unit::kBytes>;
  static constexpr int kGroupsPerRun = kRoundedRun / 4 / kForm.quads;
  static_assert(!kForm.has_zero || kForm.chain == kForm.quads);

  /// `part` says which of the runs' groups this is.
  [[gnu::always_inline]] void add(const Group* const (&weights)[kVectors], const RoundedRun* x,
                                  int part) {
    Words dots[kRows][kVectors] = {};
#pragma GCC unroll 8
    for (int first = 0; first < kForm.quads; first += kForm.chain)
      add_chain(dots, weights, x, part, first);
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int row = i / kVectors, vector = i % kVectors;
      const auto& factors = weights[vector]->factors;
      const Floats scaled =
          __builtin_convertvector(reinterpret_cast<Integers>(dots[row][vector]), Floats) *
          factors[0];
      Unit::multiply_add(sums[row][vector], x[row].step, scaled);
      if constexpr (kForm.has_offset)
        Unit::multiply_add(sums[row][vector], x[row].totals[part], factors[1]);
    }
  }

  [[gnu::always_inline]] void store(std::byte* result, std::int64_t pitch) const {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) {
      Lanes<Unit, float>::store(result + i / kVectors * pitch + i % kVectors * Unit::kBytes,
                                sums[i / kVectors][i % kVectors]);
    }
  }

  Floats sums[kRows][kVectors] = {};

 private:
  [[gnu::always_inline]] static void add_chain(Words (&dots)[kRows][kVectors],
                                               const Group* const (&weights)[kVectors],
                                               const RoundedRun* x, int part, int first) {
    Words chains[kRows][kVectors] = {};
#pragma GCC unroll 8
    for (int step = 0; step < kForm.chain; ++step) {
#pragma GCC unroll 16
      for (int i = 0; i < kRows * kVectors; ++i) {
        const int row = i / kVectors, vector = i % kVectors, quad = first + step;
        Words& chain = chains[row][vector];
        if (kForm.has_zero && step == 0) chain += x[row].starts[part];
        add_quad(chain, weights[vector]->quads[quad], x[row], part * kForm.quads + quad);
        Unit::keep(chain);
        if (step + 1 == kForm.chain) end_chain(dots[row][vector], chain);
      }
    }
  }

  [[gnu::always_inline]] static void add_quad(Words& sum, const Words& weights, const RoundedRun& x,
                                              int quad) {
    if constexpr (Unit::kDot != Dot::kPairs) {
      Unit::add_quads(sum, weights, x, quad);
    } else if constexpr (kForm.is_signed) {
      Unit::add_signed_pairs(sum, weights, x.quads[quad]);
    } else {
      Unit::add_pairs(sum, weights, x.quads[quad]);
    }
  }

  [[gnu::always_inline]] static void end_chain(Words& dot, Words& chain) {
    if constexpr (Unit::kDot == Dot::kPairs) Unit::join_pairs(chain);
    dot += chain;
    if constexpr (kForm.chain < kForm.quads) Unit::keep(dot);
  }
};

/// Multiplies by a panel, whose vectors are each a row of groups.
template <typename Unit, DotForm kForm, int kRows>
struct IntegerTileKernel {
  using Sums = DotSums<Unit, kForm, kRows, Unit::kIntegerVectors>;
  using Group = UnpackedGroup<Unit, kForm>;

  [[gnu::always_inline]] static void run(const IntegerProduct& product) {
    Sums sums;
    const Group* groups[Unit::kIntegerVectors];
    for (int vector = 0; vector < Unit::kIntegerVectors; ++vector) {
      groups[vector] =
          reinterpret_cast<const Group*>(product.weight + vector * product.weight_pitch);
    }
    const RoundedRun* const end = product.x + product.runs * kRows;
    for (const RoundedRun* x = product.x; x != end; x += kRows) {
#pragma GCC unroll 2
      for (int part = 0; part < Sums::kGroupsPerRun; ++part) {
        sums.add(groups, x, part);
#pragma GCC unroll 4
        for (int vector = 0; vector < Unit::kIntegerVectors; ++vector) ++groups[vector];
      }
    }
    sums.store(product.result, product.result_pitch);
  }
};

/// `kZero` is what the weight's bytes exceed its integers by.
template <Dot kDot, int kGroup, int kZero>
struct RoundKernel {
  using Four = VectorOf<std::int32_t, 16>;

  [[gnu::always_inline]] static void run(const float* x, std::int64_t runs, RoundedRun* target,
                                         std::int64_t stride) {
    for (std::int64_t number = 0; number < runs; ++number)
      round(x + number * kRoundedRun, target[number * stride]);
  }

 private:
  [[gnu::always_inline]] static void round(const float* x, RoundedRun& target) {
    using runtime::IntegerMatmul;
    // As integers, the magnitudes keep their order, and NaN is the largest.
    std::int32_t largest = 0;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < kRoundedRun; ++i) {
      const std::int32_t magnitude = std::bit_cast<std::int32_t>(x[i]) & 0x7fffffff;
      largest = magnitude > largest ? magnitude : largest;
    }
    const auto reach = std::bit_cast<float>(largest);
    const float step =
        std::max(reach / IntegerMatmul::kMostInteger, IntegerMatmul::kLeastStep) + (reach - reach);
    const float inverse = 1 / step;
    constexpr float kRounder = 0x1.8p23F;
    std::int32_t integers[kRoundedRun];
    std::int8_t bytes[kRoundedRun];
#pragma omp simd
    for (int i = 0; i < kRoundedRun; ++i) {
      bytes[i] = static_cast<std::int8_t>(std::bit_cast<std::int32_t>(x[i] * inverse + kRounder));
      integers[i] = bytes[i];  // NOLINT(bugprone-signed-char-misuse)
    }
    std::memcpy(&target.quads, bytes, sizeof(bytes));
    target.step = step;
#pragma GCC unroll 2
    for (int part = 0; part < kRoundedRun / kGroup; ++part)
      sum_group(&integers[part * kGroup], part, target);
  }

  [[gnu::always_inline]] static void sum_group(const std::int32_t* integers, int part,
                                               RoundedRun& target) {
    Four by_place{};
#pragma GCC unroll 8
    for (int i = 0; i < kGroup; i += 4) {
      Four quad;
      std::memcpy(&quad, integers + i, sizeof(quad));
      by_place += quad;
    }
    const std::int32_t first = by_place[0] + by_place[1], second = by_place[2] + by_place[3];
    const auto start = [](std::int32_t total) {
      return static_cast<std::uint32_t>(-kZero * total);
    };
    target.starts[part] =
        kDot == Dot::kPairs ? (start(first) & 0xffff) | start(second) << 16 : start(first + second);
    target.totals[part] = static_cast<float>(first + second) * target.step;
  }
};

}  // namespace frit::cpu
