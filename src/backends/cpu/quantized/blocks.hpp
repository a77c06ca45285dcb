#pragma once

// The integer kernels that read a format's blocks. Its table entry is a constant, and the loops
// over a block are unrolled, so all that is left of it are shifts and masks.

#include "backends/cpu/quantized/block_lanes.hpp"
#include "backends/cpu/quantized/dot_products.hpp"
#include "backends/cpu/quantized/rounding.hpp"

namespace frit::cpu {

/// One block from each of several rows, with a row on each lane.
template <typename Unit, std::size_t kNumber>
class BlockColumn : public BlockLanes<Unit> {
 public:
  using typename BlockLanes<Unit>::Words;
  using typename BlockLanes<Unit>::Integers;
  using typename BlockLanes<Unit>::Floats;
  static constexpr const BlockFormat& kFormat = kBlockFormats[kNumber];
  static constexpr DotForm kForm{kFormat, Unit::kDot};
  static constexpr int kGroups = kFormat.size / kFormat.group;
  static constexpr int kZero = kForm.has_zero ? -kFormat.integers.least() : 0;
  using Group = UnpackedGroup<Unit, kForm>;

  [[gnu::always_inline]] BlockColumn(const std::byte* first, std::int64_t pitch) {
    constexpr BitField kLow = kFormat.integers.low, kHigh = kFormat.integers.high;
    for_constants<kWindows>([&](auto number) __attribute__((always_inline)) {
      constexpr int kFirst = 16 * number;
      const auto load = [&](Words(&words)[4], int byte) __attribute__((always_inline)) {
        Lanes<Unit, std::uint32_t>::load_transposed(words, first + byte, pitch);
      };
      if constexpr (kFirst < bytes_in(kLow)) load(codes_[0][number], kLow.byte + kFirst);
      if constexpr (kFirst < bytes_in(kHigh)) load(codes_[1][number], kHigh.byte + kFirst);
      if constexpr (!kHasLoneHalf && has_others(kFirst)) load(others_[number], window_at(kFirst));
    });
    if constexpr (kHasLoneHalf) gather_halves(first + kFormat.scale.byte, pitch);
  }

  template <int kGroup>
  [[gnu::always_inline]] void unpack(Group& group) const {
    for_constants<kForm.quads>([&](auto quad) __attribute__((always_inline)) {
      group.quads[quad] = bytes_of<kGroup * kFormat.group + 4 * quad>();
    });
    group.factors[0] = kFormat.scale.read(*this, kGroup);
    if constexpr (kForm.has_offset) group.factors[1] = kFormat.offset.read(*this, kGroup);
  }

  [[gnu::always_inline]] Integers bits(const BitField& field, int item) const {
    return reinterpret_cast<Integers>(from_bit(field.position(item)) & field.mask());
  }
  [[gnu::always_inline]] Floats half(int byte) const {
    if constexpr (kHasLoneHalf) return lone_half_;
    auto pairs = reinterpret_cast<Floats>(from_bit(8 * byte));
    Unit::widen_low_halves(pairs);
    return pairs;
  }
  [[gnu::always_inline]] Floats power_of_two(int byte) const {
    return this->from_exponents(bits({byte, 8}, 0));
  }

 private:
  static constexpr std::uint32_t kEachByte = 0x01010101;

  static constexpr int kWindows = (kFormat.bytes + 15) / 16;

  /// Of a field whose quads are words.
  static constexpr int bytes_in(const BitField& field) {
    return field.run > 1 ? field.bits * kFormat.size / 8 : 0;
  }
  /// Whether one float16 is all that a block has besides those.
  static constexpr bool kHasLoneHalf = kFormat.bytes == bytes_in(kFormat.integers.low) + 2;
  /// Whether the 16 bytes from there on hold anything but such fields.
  static constexpr bool has_others(int first) {
    const auto covers = [](const BitField& field, int byte) {
      return byte >= field.byte && byte < field.byte + bytes_in(field);
    };
    for (int byte = first; byte < std::min(first + 16, kFormat.bytes); ++byte) {
      if (!covers(kFormat.integers.low, byte) && !covers(kFormat.integers.high, byte)) return true;
    }
    return false;
  }
  /// The last window moves back into the block.
  static constexpr int window_at(int byte) { return std::min(byte / 16 * 16, kFormat.bytes - 16); }

  /// In scalar registers, since the vector units are what limits these kernels.
  [[gnu::always_inline]] void gather_halves(const std::byte* first, std::int64_t pitch) {
    VectorOf<std::uint64_t, Unit::kBytes / 2> words{};
#pragma GCC unroll 4
    for (int word = 0; word < BlockLanes<Unit>::kLanes / 4; ++word) {
      std::uint64_t four = 0;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        const std::uint64_t own =
            Lanes<Unit, std::uint16_t>::element(first + (4 * word + i) * pitch);
        four |= own << 16 * i;
      }
      words[word] = four;
    }
    Unit::widen(lone_half_, reinterpret_cast<VectorOf<std::uint16_t, Unit::kBytes / 2>>(words),
                Float16{});
  }

  /// Has the bits from there on in its low end, at least to the end of their aligned half.
  [[gnu::always_inline]] Words from_bit(int position) const {
    const int within = position - 8 * window_at(position / 8);
    return others_[position / 128][within / 32] >> within % 32;
  }

  /// The field's bits for a quad, from bit `kPlace` of each byte on.
  template <BitField kField, int kItem, int kPlace>
  [[gnu::always_inline]] Words field_of() const {
    constexpr int kPosition = kField.position(kItem);
    constexpr std::uint32_t kMask = kField.mask() * kEachByte << kPlace;
    if constexpr (kField.run == 1) {
      // The product has a copy of the four bits for each byte, each one bit lower in it.
      Words four = from_bit(kPosition) & 15;
      Unit::multiply(four, 0x00204081U << kPlace);
      return four & kMask;
    } else {
      constexpr int kWord = (kPosition / 8 - kField.byte) / 4, kShift = kPosition % 8 - kPlace;
      const Words own = codes_[kPlace == 0 ? 0 : 1][kWord / 4][kWord % 4];
      return (kShift >= 0 ? own >> std::max(kShift, 0) : own << std::max(-kShift, 0)) & kMask;
    }
  }

  /// A quad's integers, plus `kZero`.
  template <int kItem>
  [[gnu::always_inline]] Words bytes_of() const {
    constexpr SmallIntegers kIntegers = kFormat.integers;
    Words codes = field_of<kIntegers.low, kItem, 0>();
    if constexpr (kIntegers.high.bits > 0)
      codes |= field_of<kIntegers.high, kItem, kIntegers.low.bits>();
    if constexpr (kIntegers.has_table) Unit::look_up(codes, kTable);
    return kIntegers.is_signed && !kForm.is_signed ? codes ^ 0x80808080 : codes;
  }

  static constexpr CodeTable kTable = [] {
    CodeTable table = kFormat.integers.table;
    for (std::int8_t& entry : table) entry = static_cast<std::int8_t>(entry + kZero);
    return table;
  }();

  /// Windows of 16 bytes, word by word: the low and the high bits of the codes, and all the rest.
  Words codes_[2][kWindows][4], others_[kWindows][4];
  Floats lone_half_;
};

/// Walks along a vector of the weight's rows, and calls `take(group, number)` on each block's.
template <typename Unit, std::size_t kNumber>
[[gnu::always_inline]] inline void for_groups(const std::byte* weight, std::int64_t pitch,
                                              std::int64_t runs, const auto& take) {
  using Column = BlockColumn<Unit, kNumber>;
  constexpr std::int64_t kBytes = Column::kFormat.bytes, kBytesOfAll = kBytes * Column::kLanes;
  // The rows of the next vectors follow these in memory, and are fetched in order meanwhile.
  constexpr std::int64_t kLead = 2048;
  std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(weight) + Column::kLanes * pitch + kLead;
  for (std::int64_t run = 0; run < runs; run += Column::kFormat.size / kRoundedRun) {
    const Column column(weight, pitch);
    for_constants<Column::kGroups>([&](auto number) __attribute__((always_inline)) {
      constexpr std::int64_t kLines = (kBytesOfAll + kCacheLine - 1) / kCacheLine;
      for (std::int64_t line = kLines * number / Column::kGroups;
           line < kLines * (number + 1) / Column::kGroups; ++line)
        prefetch(ahead + line * kCacheLine);
      typename Column::Group group;
      column.template unpack<number>(group);
      take(group, number);
    });
    weight += kBytes;
    ahead += kBytesOfAll;
  }
}

template <typename Unit, std::size_t kNumber>
struct StreamKernel {
  using Column = BlockColumn<Unit, kNumber>;
  using Sums = DotSums<Unit, Column::kForm, 1, 1>;

  [[gnu::always_inline]] static void run(const IntegerProduct& product, std::int64_t columns) {
    for (std::int64_t column = 0; column < columns; column += Column::kLanes) {
      Sums sums;
      const RoundedRun* x = product.x;
      for_groups<Unit, kNumber>(product.weight + column * product.weight_pitch,
                                product.weight_pitch, product.runs,
                                [&](const auto& group, int number) __attribute__((always_inline)) {
                                  const int part = number % Sums::kGroupsPerRun;
                                  sums.add({&group}, x, part);
                                  // Or a block's prefetches would all come first, and stall.
                                  Unit::keep(sums.sums[0][0]);
                                  if (part + 1 == Sums::kGroupsPerRun) ++x;
                                });
      sums.store(product.result + column * 4, 0);
    }
  }
};

template <typename Unit, std::size_t kNumber>
struct UnpackKernel {
  using Column = BlockColumn<Unit, kNumber>;

  [[gnu::always_inline]] static void run(const std::byte* __restrict weight, std::int64_t pitch,
                                         std::int64_t runs, std::byte* __restrict vector) {
    auto* target = reinterpret_cast<typename Column::Group*>(vector);
    for_groups<Unit, kNumber>(weight, pitch, runs,
                              [&](const auto& group, int) __attribute__((always_inline)) {
#pragma GCC unroll 8
                                for (int i = 0; i < Column::kForm.quads; ++i)
                                  target->quads[i] = group.quads[i];
                                target->factors[0] = group.factors[0];
                                if constexpr (Column::kForm.has_offset)
                                  target->factors[1] = group.factors[1];
                                ++target;
                              });
  }
};

template <typename Unit, std::size_t kNumber>
constexpr QuantizedKernels make_quantized_kernels() {
  using Column = BlockColumn<Unit, kNumber>;
  QuantizedKernels all{
      .round = Unit::template run<RoundKernel<Unit, Column::kFormat.group, Column::kZero>>,
      .stream = Unit::template run<StreamKernel<Unit, kNumber>>,
      .unpack = Unit::template run<UnpackKernel<Unit, kNumber>>,
      .tiles = {},
      .lanes = Column::kLanes,
      .width = Column::kLanes * Unit::kIntegerVectors,
      .bytes_per_run = sizeof(typename Column::Group) * (kRoundedRun / Column::kFormat.group)};
  for_constants<IntegerProduct::kMostRows>([&](auto row) {
    all.tiles[row] = Unit::template run<IntegerTileKernel<Unit, Column::kForm, row + 1>>;
  });
  return all;
}

/// Compiles all the kernels for one unit.
template <typename Unit>
const QuantizedKernels& quantized_kernels_of(std::size_t format) {
  static constexpr auto kAll = []<std::size_t... kNumber>(std::index_sequence<kNumber...>) {
    return std::array{make_quantized_kernels<Unit, kNumber>()...};
  }(std::make_index_sequence<kBlockFormats.size()>());
  return kAll[format];
}

}  // namespace frit::cpu
