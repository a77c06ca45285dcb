#pragma once

// The IR's upper level: what to compute over an iteration space, without loops or threads. A kernel
// holds structure alone. Sizes, strides, addresses and scalars come with each launch.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/shape.hpp"
#include "ir/core/program.hpp"

namespace frit::ir {

/// What is known of a stride when the kernel is built. Each but `kAny` converts to and from the
/// stride itself. `kTwo` is for the parts of complex numbers.
enum class Stride : std::uint8_t { kZero, kOne, kTwo, kAny };

/// Rows longer than this do not stay in cache, so passes over them share no scratch memory.
inline constexpr std::int64_t kLongRow = 65536;

/// The most rows that count as a few interleaved ones. Values of each row are then spread out like
/// its elements, and must stay in the nearest cache.
inline constexpr std::int64_t kFewRows = 128, kFewRowsWithValues = 48;

/// The part of a kernel that says how it walks its operands.
struct Space {
  /// The axes are first those that reductions keep, at least one, and then those that they reduce.
  /// One point of the kept axes is a row.
  std::size_t kept_rank = 1;
  std::size_t reduced_rank = 0;
  /// The axis whose neighbours should share a vector: the last kept or the last reduced one.
  std::size_t lane_axis = 0;
  /// Whether rows are longer than `kLongRow`. Only set where a row is passed over more than once.
  bool long_rows = false;
  /// Whether a few rows are interleaved, like the columns of a narrow matrix: there is one kept and
  /// one reduced axis, and in every operand but those with a value per row, a step along the
  /// reduced axis skips one element of each row. Only set with lanes across rows.
  bool interleaved_rows = false;
  /// For each operand, a stride per axis.
  std::vector<std::vector<Stride>> operands;
  std::size_t scalars = 0;

  std::size_t rank() const { return kept_rank + reduced_rank; }
  AxisSet kept_axes() const { return first_axes(kept_rank); }

  // The numbers of a launch's arguments, each a 64-bit word.
  static std::size_t extent_argument(std::size_t axis) { return axis; }
  /// The operand's address at index zero, or for `Op::kPosition` its position there.
  std::size_t base_argument(std::size_t operand) const { return rank() + operand * (rank() + 1); }
  std::size_t stride_argument(std::size_t operand, std::size_t axis) const {
    return base_argument(operand) + 1 + axis;
  }
  std::size_t scalar_argument(std::size_t scalar) const {
    return base_argument(operands.size()) + scalar;
  }
  std::size_t argument_count() const { return scalar_argument(scalars); }

  // What a launch's arguments say.
  static std::int64_t extent(std::span<const Bits> arguments, std::size_t axis) {
    return from_bits<std::int64_t>(arguments[extent_argument(axis)]);
  }
  std::int64_t stride(std::span<const Bits> arguments, std::size_t operand,
                      std::size_t axis) const {
    return from_bits<std::int64_t>(arguments[stride_argument(operand, axis)]);
  }
};

struct Kernel {
  Space space;
  Program body;

  /// Whether a row's points must run sequentially, as in a scan or a scatter.
  bool runs_in_order() const;
  /// Whether it invokes a program, so that its time depends on its data.
  bool has_loops() const { return body.contains(Op::kInvoke); }
  bool scatters() const { return body.contains(Op::kScatter); }
};

/// What a schedule needs to know about one instruction of a body.
struct Dependence {
  /// The axes along which its value changes.
  AxisSet axes = 0;
  /// The passes over the row that must end before its value is known.
  int passes = 0;
};

PerInstruction<Dependence> find_dependences(const Kernel& kernel);

}  // namespace frit::ir
