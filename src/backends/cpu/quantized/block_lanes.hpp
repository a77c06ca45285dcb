#pragma once

#include "backends/cpu/microkernels/vectors.hpp"
#include "base/block_formats.hpp"

namespace frit::cpu {

/// The part of reading a block that does not depend on what the lanes stand for.
template <typename Unit>
struct BlockLanes {
  using Words = VectorOf<std::uint32_t, Unit::kBytes>;
  using Integers = VectorOf<std::int32_t, Unit::kBytes>;
  using Floats = VectorOf<float, Unit::kBytes>;
  static constexpr int kLanes = Unit::kBytes / 4;

  [[gnu::always_inline]] static Floats to_float(const Integers& integers) {
    return __builtin_convertvector(integers, Floats);
  }
  [[gnu::always_inline]] static Integers lookup(const CodeTable& table, const Integers& codes) {
    auto bytes = reinterpret_cast<Words>(codes);
    Unit::look_up(bytes, table);
    return reinterpret_cast<Integers>(bytes << 24) >> 24;
  }
  [[gnu::always_inline]] static Floats from_exponents(const Integers& exponents) {
    return reinterpret_cast<Floats>(exponents < 2 ? (exponents + 1) << 21 : (exponents - 1) << 23);
  }
};

}  // namespace frit::cpu
