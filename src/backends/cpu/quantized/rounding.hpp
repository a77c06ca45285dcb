#pragma once

// From activations to int8, with a run on each lane.

#include <algorithm>

#include "backends/cpu/quantized/dot_products.hpp"

namespace frit::cpu {

/// `kZero` is what the weight's bytes exceed its integers by.
template <typename Unit, int kGroup, int kZero>
struct RoundKernel {
  using Words = VectorOf<std::uint32_t, Unit::kBytes>;
  using Integers = VectorOf<std::int32_t, Unit::kBytes>;
  using Floats = VectorOf<float, Unit::kBytes>;
  static constexpr std::int64_t kLanes = Unit::kBytes / 4;
  static constexpr int kQuads = kRoundedRun / 4, kParts = kRoundedRun / kGroup;

  [[gnu::always_inline]] static void run(const float* x, std::int64_t runs, RoundedRun* target,
                                         std::int64_t stride) {
    float padded[kLanes * kRoundedRun];
    if (runs < kLanes) {
      std::fill(std::copy_n(x, runs * kRoundedRun, padded), std::end(padded), 0.0F);
      x = padded;
    }
    for (std::int64_t done = 0; done < runs; done += kLanes) {
      // The last vector moves back into the row.
      const std::int64_t first = std::clamp<std::int64_t>(runs - kLanes, 0, done);
      Rounded all;
      round(x + first * kRoundedRun, all);
      for (std::int64_t lane = done - first; lane < std::min(kLanes, runs); ++lane)
        all.copy_lane(lane, target[(first + lane) * stride]);
    }
  }

 private:
  struct Rounded {
    [[gnu::always_inline]] void copy_lane(std::int64_t lane, RoundedRun& target) const {
#pragma GCC unroll 8
      for (int quad = 0; quad < kQuads; ++quad) target.quads[quad] = quads[quad][lane];
      target.step = step[lane];
#pragma GCC unroll 2
      for (int part = 0; part < kParts; ++part) {
        target.starts[part] = starts[part][lane];
        target.totals[part] = totals[part][lane];
      }
    }

    Words quads[kQuads], starts[kParts];
    Floats step, totals[kParts];
  };

  [[gnu::always_inline]] static void round(const float* x, Rounded& all) {
    using runtime::IntegerMatmul;
    Floats values[kQuads][4];
    // As integers, the magnitudes keep their order, and NaN is the largest.
    Integers largest{};
    for (std::int64_t quad = 0; quad < kQuads; ++quad) {
      Floats four[4];
      Lanes<Unit, float>::load_transposed(four, reinterpret_cast<const std::byte*>(x + 4 * quad),
                                          kRoundedRun * sizeof(float));
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        values[quad][i] = four[i];
        const Integers magnitude = reinterpret_cast<Integers>(four[i]) & 0x7fffffff;
        largest = magnitude > largest ? magnitude : largest;
      }
    }
    const auto reach = reinterpret_cast<Floats>(largest);
    const Floats step = reach / IntegerMatmul::kMostInteger;
    all.step = (step > IntegerMatmul::kLeastStep ? step : IntegerMatmul::kLeastStep) + reach * 0;
    for (int part = 0; part < kParts; ++part) round_group(values, part, all);
  }

  [[gnu::always_inline]] static void round_group(const Floats (&values)[kQuads][4], int part,
                                                 Rounded& all) {
    // The sum has the integer in its low half.
    constexpr float kRounder = 0x1.8p23F;
    const Floats inverse = 1 / all.step;
    Words first_pairs{}, second_pairs{};
    for (int quad = part * kGroup / 4; quad < (part + 1) * kGroup / 4; ++quad) {
      Words q[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i)
        q[i] = reinterpret_cast<Words>(values[quad][i] * inverse + kRounder);
      all.quads[quad] = (q[0] & 0xff) | (q[1] & 0xff) << 8 | (q[2] & 0xff) << 16 | q[3] << 24;
      first_pairs += q[0] + q[1];
      second_pairs += q[2] + q[3];
    }
    const Integers total = reinterpret_cast<Integers>((first_pairs + second_pairs) << 16) >> 16;
    constexpr auto kFactor = static_cast<std::uint32_t>(-kZero);
    all.starts[part] = Unit::kDot == Dot::kPairs
                           ? (first_pairs * kFactor & 0xffff) | second_pairs * kFactor << 16
                           : reinterpret_cast<Words>(total) * kFactor;
    all.totals[part] = __builtin_convertvector(total, Floats) * all.step;
  }
};

}  // namespace frit::cpu
