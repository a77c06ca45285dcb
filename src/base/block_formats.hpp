#pragma once

// GGUF's block formats. Each is written once, here, as the places of its bits. Rounding,
// `dequantize` and every device's matmul are made from this table.
//
// A block is cut into groups. An element is `scale * integer + offset`, where the small integer is
// its own, and the other two are its group's. Those in turn are a float of the block's, times
// another small integer of the group's if the block has several.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace frit {

/// A few bits for each of many items. The first `run` items lie in neighbouring bytes, and each
/// next run lies `step` bits further on. Once `8 / bits` runs are done, it starts on fresh bytes.
struct BitField {
  int byte = 0, bits = 0, run = 1;
  int shift = 0, step = bits;

  /// Where an item's bits begin, counted in bits from the start of its block.
  template <typename Index>
  constexpr Index position(const Index& item) const {
    const int runs = 8 / bits, to_run = log2(run), to_bytes = to_run + log2(runs);
    return (item & (run - 1)) * 8 + (item >> to_run & (runs - 1)) * step +
           (item >> to_bytes) * (run * 8) + (byte * 8 + shift);
  }
  constexpr int mask() const { return (1 << bits) - 1; }

  static constexpr int log2(int power) { return std::countr_zero(static_cast<unsigned>(power)); }
};

using CodeTable = std::array<std::int8_t, 16>;

/// Small integers. Each is stored as a code, whose upper bits may lie apart from its lower ones.
struct SmallIntegers {
  BitField low{}, high{};
  /// The integer is the code less this, or the code as an int8, or the code's entry in a table.
  int zero = 0;
  bool is_signed = false;
  bool has_table = false;
  CodeTable table{};

  constexpr bool exist() const { return low.bits > 0; }
  constexpr int least() const {
    return has_table ? std::ranges::min(table) : is_signed ? -128 : -zero;
  }
  constexpr int most() const {
    return has_table ? std::ranges::max(table) : least() + (1 << (low.bits + high.bits)) - 1;
  }

  /// `Block` reads a field's `bits`, a `half` or a `power_of_two` at a byte, and does `lookup` and
  /// `to_float`. Its numbers may be plain ones, vectors, a kernel's values or tensors.
  template <typename Block>
  [[gnu::always_inline]] auto read(const Block& block, const auto& item) const {
    auto code = block.bits(low, item);
    if (high.bits > 0) code = code | block.bits(high, item) << low.bits;
    if (has_table) return block.lookup(table, code);
    if (is_signed) return (code ^ 128) - 128;
    return zero == 0 ? code : code - zero;
  }
};

/// A group's scale or offset.
struct GroupFactor {
  enum Kind : std::uint8_t {
    kNone,
    kHalf,
    kNegatedHalf,
    /// One byte `e`, for 2^(e - 128).
    kPowerOfTwo,
  };

  /// How the block's float is stored, and where.
  Kind kind = kNone;
  int byte = 0;
  SmallIntegers multiples{};

  constexpr bool exists() const { return kind != kNone; }

  /// The product is exact.
  template <typename Block>
  [[gnu::always_inline]] auto read(const Block& block, const auto& group) const {
    auto value = kind == kPowerOfTwo ? block.power_of_two(byte) : block.half(byte);
    if (kind == kNegatedHalf) value = -value;
    return multiples.exist() ? value * block.to_float(multiples.read(block, group)) : value;
  }
};

struct BlockFormat {
  std::string_view name;
  /// The elements and the bytes of a block, and the elements of a group.
  int size, bytes, group;
  SmallIntegers integers;
  GroupFactor scale, offset{};

  constexpr std::int64_t bytes_for(std::int64_t elements) const { return elements / size * bytes; }

  /// An element's value. `own_group` is the item's.
  template <typename Block>
  [[gnu::always_inline]] auto read(const Block& block, const auto& item,
                                   const auto& own_group) const {
    const auto scaled = scale.read(block, own_group) * block.to_float(integers.read(block, item));
    return offset.exists() ? scaled + offset.read(block, own_group) : scaled;
  }
};

inline constexpr int kLargestBlock = 256;

/// Q4_K and Q5_K have six bits for each group's scale, and six for its offset.
inline constexpr GroupFactor kSixBitScales{
    GroupFactor::kHalf, 0, {{4, 4, 4, 0, 64}, {4, 2, 4, 4, 2}}};
inline constexpr GroupFactor kSixBitOffsets{
    GroupFactor::kNegatedHalf, 2, {{8, 4, 4, 0, 36}, {8, 2, 4, 4, 2}}};

/// The values that the codes of these two formats stand for. MXFP4's are those of E2M1, doubled.
inline constexpr CodeTable kIq4Levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
inline constexpr CodeTable kFloat4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

inline constexpr std::array<BlockFormat, 12> kBlockFormats = [] {
  using enum GroupFactor::Kind;
  return std::array<BlockFormat, 12>{{
      {"q4_0", 32, 18, 32, {.low = {2, 4, 16}, .zero = 8}, {kHalf, 0}},
      {"q4_1", 32, 20, 32, {.low = {4, 4, 16}}, {kHalf, 0}, {kHalf, 2}},
      {"q5_0", 32, 22, 32, {.low = {6, 4, 16}, .high = {2, 1, 1}, .zero = 16}, {kHalf, 0}},
      {"q5_1", 32, 24, 32, {.low = {8, 4, 16}, .high = {4, 1, 1}}, {kHalf, 0}, {kHalf, 2}},
      {"q8_0", 32, 34, 32, {.low = {2, 8, 32}, .is_signed = true}, {kHalf, 0}},
      {.name = "q2_k",
       .size = 256,
       .bytes = 84,
       .group = 16,
       .integers = {.low = {16, 2, 32}},
       .scale = {kHalf, 80, {.low = {0, 4, 16}}},
       .offset = {kNegatedHalf, 82, {.low = {0, 4, 16, 4}}}},
      {.name = "q3_k",
       .size = 256,
       .bytes = 110,
       .group = 16,
       .integers = {.low = {32, 2, 32}, .high = {0, 1, 32}, .zero = 4},
       .scale = {kHalf, 108, {.low = {96, 4, 8}, .high = {104, 2, 4}, .zero = 32}}},
      {"q4_k", 256, 144, 32, {.low = {16, 4, 32}}, kSixBitScales, kSixBitOffsets},
      {"q5_k", 256, 176, 32, {{48, 4, 32}, {16, 1, 32}}, kSixBitScales, kSixBitOffsets},
      {.name = "q6_k",
       .size = 256,
       .bytes = 210,
       .group = 16,
       .integers = {.low = {0, 4, 64}, .high = {128, 2, 32}, .zero = 32},
       .scale = {kHalf, 208, {.low = {192, 8, 16}, .is_signed = true}}},
      {"iq4_nl", 32, 18, 32, {.low = {2, 4, 16}, .has_table = true, .table = kIq4Levels}, {kHalf}},
      {.name = "mxfp4",
       .size = 32,
       .bytes = 17,
       .group = 32,
       .integers = {.low = {1, 4, 16}, .has_table = true, .table = kFloat4Levels},
       .scale = {kPowerOfTwo, 0}},
  }};
}();

/// A format's place in that table.
inline std::size_t number_of(const BlockFormat& format) {
  return static_cast<std::size_t>(&format - kBlockFormats.data());
}

}  // namespace frit
