#pragma once

// From blocks to floats.

#include "backends/cpu/quantized/block_lanes.hpp"
#include "backends/cpu/quantized/kernels.hpp"

namespace frit::cpu {

/// One block, with neighbouring elements on the lanes. They share a group, and so its numbers.
template <typename Unit, std::size_t kNumber>
struct DecodeKernel : BlockLanes<Unit> {
  using typename BlockLanes<Unit>::Words;
  using typename BlockLanes<Unit>::Integers;
  using typename BlockLanes<Unit>::Floats;
  using BlockLanes<Unit>::kLanes;
  static constexpr const BlockFormat& kFormat = kBlockFormats[kNumber];

  /// The items on the lanes, by the first of them.
  struct Items {
    int first;
  };

  [[gnu::always_inline]] static void run(const std::byte* blocks, std::int64_t count,
                                         std::byte* values) {
    for (std::int64_t number = 0; number < count; ++number) {
      const DecodeKernel block{{}, blocks + number * kFormat.bytes};
#pragma GCC unroll 4
      for (int group = 0; group < kFormat.size / kFormat.group; ++group) {
        Floats own[kFormat.group / kLanes];
#pragma GCC unroll 8
        for (int i = 0; i < kFormat.group / kLanes; ++i)
          own[i] = kFormat.read(block, Items{group * kFormat.group + i * kLanes}, group);
#pragma GCC unroll 8
        for (int i = 0; i < kFormat.group / kLanes; ++i, values += Unit::kBytes)
          Lanes<Unit, float>::store(values, own[i]);
      }
    }
  }

  [[gnu::always_inline]] Integers bits(const BitField& field, Items items) const {
    const int position = field.position(items.first);
    Words words;
    if (field.run == 1) {
      std::uint16_t two_bytes = 0;
      std::memcpy(&two_bytes, bytes + position / 8, sizeof(two_bytes));
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) words[lane] = lane;
      words = (Words{} + two_bytes) >> words;
    } else {
      Unit::widen_bytes(words, bytes + position / 8);
    }
    return reinterpret_cast<Integers>(words >> position % 8 & field.mask());
  }
  [[gnu::always_inline]] Integers bits(const BitField& field, int item) const {
    const int position = field.position(item);
    return Integers{} + (std::to_integer<int>(bytes[position / 8]) >> position % 8 & field.mask());
  }
  [[gnu::always_inline]] Floats half(int byte) const {
    std::uint16_t own = 0;
    std::memcpy(&own, bytes + byte, sizeof(own));
    Floats wide;
    Unit::widen(wide, VectorOf<std::uint16_t, Unit::kBytes / 2>{} + own, Float16{});
    return wide;
  }
  [[gnu::always_inline]] Floats power_of_two(int byte) const {
    return this->from_exponents(bits({byte, 8}, 0));
  }

  const std::byte* bytes;
};

template <typename Unit>
Decoder decoder_of(std::size_t format) {
  static constexpr auto kAll = []<std::size_t... kNumber>(std::index_sequence<kNumber...>) {
    return std::array{Decoder{Unit::template run<DecodeKernel<Unit, kNumber>>}...};
  }(std::make_index_sequence<kBlockFormats.size()>());
  return kAll[format];
}

}  // namespace frit::cpu
