#pragma once

// Integer dot products, with a row of the weight on each lane. So nothing is ever added across
// lanes, and each lane's floats are summed in the defined order. A *quad* is four neighbouring
// integers in the bytes of a word.

#include <algorithm>
#include <bit>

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
        if constexpr (kRows * kVectors > 1) Unit::keep(chain);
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
    if constexpr (kForm.chain < kForm.quads && kRows * kVectors > 1) Unit::keep(dot);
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

}  // namespace frit::cpu
