#pragma once

// Work on bytes with NEON alone or SSE2, which Arm's dot product builds on.

#include "backends/cpu/microkernels/baseline.hpp"
#include "backends/cpu/quantized/blocks.hpp"

namespace frit::cpu {

struct BaselineBytes : Baseline {
  static constexpr int kIntegerVectors = 2;
  static constexpr Dot kDot = Dot::kPairs;
  using Words = VectorOf<std::uint32_t, kBytes>;
  using Pairs = VectorOf<std::uint16_t, kBytes>;
  using SignedPairs = VectorOf<std::int16_t, kBytes>;

  static void add_signed_pairs(Words& sums, const Words& weights, std::uint32_t x) {
    const auto high = [](Pairs both) {
      return reinterpret_cast<Pairs>(reinterpret_cast<SignedPairs>(both) >> 8);
    };
    const auto a = reinterpret_cast<Pairs>(weights), b = reinterpret_cast<Pairs>(Words{} + x);
    sums = reinterpret_cast<Words>(reinterpret_cast<Pairs>(sums) + high(a) * high(b) +
                                   high(a << 8) * high(b << 8));
  }
  static void add_pairs(Words& sums, const Words& weights, std::uint32_t x) {
    add_signed_pairs(sums, weights, x);
  }
  static void join_pairs(Words& sums) {
    using Integers = VectorOf<std::int32_t, kBytes>;
    sums = reinterpret_cast<Words>((reinterpret_cast<Integers>(sums << 16) >> 16) +
                                   (reinterpret_cast<Integers>(sums) >> 16));
  }

  static void keep([[maybe_unused]] auto& vector) {
#if defined(__aarch64__)
    asm volatile("" : "+w"(vector));
#endif
  }
  static void multiply(Words& words, std::uint32_t factor) { words *= factor; }

  static void look_up(Words& bytes, const CodeTable& table) {
#if defined(__aarch64__)
    bytes = vreinterpretq_u32_s8(vqtbl1q_s8(vld1q_s8(table.data()), vreinterpretq_u8_u32(bytes)));
#else
    auto own = std::bit_cast<CodeTable>(bytes);
    for (std::int8_t& each : own) each = table[static_cast<std::uint8_t>(each)];
    bytes = std::bit_cast<Words>(own);
#endif
  }

  static void widen_bytes(Words& words, const std::byte* bytes) {
    VectorOf<std::uint8_t, 4> four;
    std::memcpy(&four, bytes, sizeof(four));
    words = __builtin_convertvector(four, Words);
  }

  static void widen_low_halves(Floats& lanes) {
    widen(lanes, __builtin_convertvector(reinterpret_cast<Words>(lanes), Halves), Float16{});
  }
};

}  // namespace frit::cpu
