#pragma once

// How a kernel's iteration space is mapped to a GPU's threads. It is chosen at each launch, from a
// few classes, and a kernel is scheduled and built once for each class that it meets.

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/core/kernel.hpp"

namespace frit::ir {

/// What the schedule must know about a device.
struct GpuTarget {
  /// Whether it has `Op::kExchange`.
  bool exchanges = false;
  std::int64_t shared_bytes = 0;
  /// The size of the largest integer that one instruction adds atomically.
  std::size_t atomic_bytes = 4;
};

/// A *team* of threads does a *task*.
struct GpuMapping {
  enum class Form : std::uint8_t {
    kElements,  ///< A task is `width` neighbours along the last axis.
    /// A task is a square tile whose side is `team`. Its transposed inputs pass through workgroup
    /// memory, so that both their loads and the others are coalesced.
    kTiled,
    kHeld,      ///< A task is a row, which stays in the team's registers through all its passes.
    kStreamed,  ///< A task is a row, which each pass reads anew, a chunk at a time.
    /// A task is one block of a row. Each pass is a step of its own, and so is folding its results.
    kStepped,
    /// A task is a row of a kernel that runs in order. With a `chunk` above 1, so many columns at a
    /// time pass through workgroup memory.
    kInOrder,
    /// A scatter whose points are first sorted by their places. A task is a position in that order.
    kSorted,
    /// A scatter that adds integers, whose order does not matter. A task is a point.
    kAtomic,
  };

  Form form = Form::kElements;
  int team = 1;
  /// How many loads of an operand each thread makes before it uses any, to hide their latency.
  int chunk = 1;
  /// How many neighbours along the lanes one load takes. If the lanes run across the rows, a task
  /// has that many rows.
  int width = 1;
  DType position_type = int32;
  /// Whether a row may end within a load. What lies past its end is then read, but not used: an
  /// aligned load cannot leave the block that holds its first element.
  bool is_ragged = false;
  /// If it is not 0, the threads are few. So many workgroups on a core will do, and each thread may
  /// have the more registers.
  int resident = 0;
  /// For tiles: the other axis, and a bit for each operand that is consecutive along that one.
  std::size_t tiled_axis = 0;
  std::uint64_t transposed = 0;

  int elements_per_thread() const { return chunk * width; }
  friend auto operator<=>(const GpuMapping&, const GpuMapping&) = default;
};

/// The arguments that follow the kernel's own.
enum class GpuArgument : std::uint8_t {
  kTasks,
  kRows,
  kLength,
  /// Whether every chunk of each consecutive input is aligned to its size; and of each output.
  kWideLoads,
  kWideStores,

  // For steps.
  kBlocks,
  /// The threads that fold the blocks' results of one row, and those of all rows.
  kFolders,
  kAllFolders,
  /// The address of a 64-bit word for each reduction, row and block.
  kBlockResults,

  // For a sorted scatter.
  /// Its keys: a row of them for each row, or just one if the rows share their indices.
  kKeyCount,
  kKeyBits,
  /// The address of the uint32 keys, sorted or not yet, and of their int64 positions.
  kKeys,
  kOrder,

  kCount,
};

/// The number of an argument in a launch of a kernel with this space.
inline std::size_t argument_number(const Space& space, GpuArgument argument) {
  return space.argument_count() + static_cast<std::size_t>(argument);
}

inline bool lanes_run_along_rows(const Space& space) { return space.lane_axis >= space.kept_rank; }

/// A thread folds this many blocks' results at once: four levels of the tree for one wait.
inline constexpr int kFoldedAtOnce = 16;

/// Whether the consecutive terms of one of a reduction's lanes are in different threads, though
/// their order matters. They then meet in workgroup memory.
bool stages_terms(const Space& space, const GpuMapping& mapping, DType type);

/// How many values of this type a workgroup of teams needs room for in its memory.
int staged_values(const Space& space, const GpuMapping& mapping, DType type);

/// Whether all rows of a scatter have the same indices.
bool shares_indices(const Kernel& kernel);

/// The `kGather` of the old value, if all that the kernel writes is that plus an integer. Otherwise
/// `kNone`.
Id find_integer_accumulator(const Kernel& kernel);

class GpuMapper {
 public:
  GpuMapper(const Kernel& kernel, const GpuTarget& target);

  /// Appends the `GpuArgument`s to a launch's own. The addresses among them are left at 0.
  GpuMapping choose(std::vector<Bits>& arguments) const;

  std::int64_t reductions() const { return reductions_; }

 private:
  using Arguments = std::span<const Bits>;

  struct Access {
    std::size_t operand;
    DType type;
    bool is_output;
  };

  // In mapping.cpp.
  void note_access(const Instruction& access, AxisSet axes);
  GpuMapping map(Arguments arguments, std::int64_t rows, std::int64_t length) const;
  GpuMapping map_elements() const;
  std::optional<GpuMapping> map_tiles(Arguments arguments) const;
  GpuMapping map_in_order(std::int64_t rows, std::int64_t length) const;
  std::int64_t count_tasks(const GpuMapping& mapping, Arguments arguments, std::int64_t rows,
                           std::int64_t length) const;
  bool is_aligned(Arguments arguments, int width, bool outputs) const;
  bool positions_fit_32_bits(Arguments arguments) const;

  // In row_classes.cpp.
  GpuMapping map_rows(Arguments arguments, std::int64_t rows, std::int64_t length) const;
  std::optional<GpuMapping> map_along_rows_widely(std::int64_t length) const;
  GpuMapping map_along_rows(std::int64_t rows, std::int64_t length) const;
  GpuMapping map_across_rows(std::int64_t rows, std::int64_t length, bool is_wide) const;
  bool fits(const GpuMapping& mapping) const;

  Space space_;
  GpuTarget target_;
  Id instructions_;
  /// The operands that change from point to point with a stride of 1 along the lanes, and the
  /// inputs that do so with a stride that only a launch knows.
  std::vector<Access> consecutive_, strided_;
  /// The most of the first that one instruction moves, and the size of the largest.
  int widest_ = 1;
  std::size_t largest_ = 0;
  bool has_scattered_output_ = false;
  /// Whether the body must only ever see real elements, since they steer its loads or its loops.
  bool follows_data_;
  /// The 32-bit registers that a thread needs for each element of a chunk, and for what the
  /// elements of one load share.
  std::size_t registers_ = 0, registers_per_load_ = 0;
  std::int64_t reductions_ = 0;
  std::vector<DType> reduced_types_;
  bool contracts_;
  bool in_order_;
  bool scatters_;
  bool shares_indices_;
  bool adds_atomically_ = false;
  bool has_several_passes_ = false;
};

}  // namespace frit::ir
