#pragma once

// How a kernel's iteration space is mapped to a GPU's threads. It is chosen at each launch, from a
// few classes, and a kernel is scheduled and built once for each class that it meets.

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/core/kernel.hpp"

namespace frit::ir {

/// What the schedule must know about a device.
struct GpuTarget {
  /// Whether it has `Op::kExchange`.
  bool exchanges = false;
  std::int64_t shared_bytes = 0;
};

/// A *team* of threads does a *task*.
struct GpuMapping {
  enum class Form : std::uint8_t {
    kElements,  ///< A task is `chunk` neighbours along the last axis.
    kHeld,      ///< A task is a row, which stays in the team's registers through all its passes.
    kStreamed,  ///< A task is a row, which each pass reads anew, a chunk at a time.
    /// A task is one block of a row. Each pass is a step of its own, and so is folding its results.
    kStepped,
    /// A task is a row of a kernel that runs in order. A scatter's rows may have several tasks,
    /// each of which writes only its share of the positions.
    kInOrder,
  };

  Form form = Form::kElements;
  int team = 1;
  /// How many elements each thread loads before it uses any, to hide their latency.
  int chunk = 1;
  DType position_type = int32;

  friend auto operator<=>(const GpuMapping&, const GpuMapping&) = default;
};

/// The arguments that follow the kernel's own.
enum class GpuArgument : std::uint8_t {
  kTasks,
  kRows,
  kLength,
  kBlocks,  ///< Or shares of a row.
  /// Whether every chunk of each consecutive input is aligned to its size; and of each output.
  kWideLoads,
  kWideStores,
  /// The address of a 64-bit word for each reduction, row and block. Only steps need it.
  kBlockResults,
  kCount,
};

/// The number of an argument in a launch of a kernel with this space.
inline std::size_t argument_number(const Space& space, GpuArgument argument) {
  return space.argument_count() + static_cast<std::size_t>(argument);
}

/// How many values of this type a team needs room for in workgroup memory.
int staged_values(const GpuMapping& mapping, DType type);

class GpuMapper {
 public:
  GpuMapper(const Kernel& kernel, const GpuTarget& target);

  /// Appends the `GpuArgument`s to a launch's own, all but the address.
  GpuMapping choose(std::vector<Bits>& arguments) const;

  std::int64_t reductions() const { return reductions_; }

 private:
  struct Consecutive {
    std::size_t operand;
    std::size_t size;
    bool is_output;
  };

  int choose_width() const;
  GpuMapping map_rows(std::int64_t length) const;
  std::int64_t count_blocks(const GpuMapping& mapping, std::int64_t rows,
                            std::int64_t length) const;
  bool can_unroll(int chunk) const;
  bool can_stage(const GpuMapping& mapping) const;
  bool is_aligned(std::span<const Bits> arguments, bool outputs) const;
  bool positions_fit_32_bits(std::span<const Bits> arguments) const;

  Space space_;
  GpuTarget target_;
  Id instructions_;
  /// The operands whose stride along the lanes is 1.
  std::vector<Consecutive> consecutive_;
  bool has_scattered_output_ = false;
  /// The 32-bit registers that a thread needs for each element of a chunk.
  std::size_t registers_ = 0;
  std::int64_t reductions_ = 0;
  std::vector<DType> reduced_types_;
  bool contracts_;
  bool in_order_;
  bool scatters_;
  bool has_several_passes_ = false;
  int width_ = 1;
};

}  // namespace frit::ir
