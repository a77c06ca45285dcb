#include "ir/schedule/gpu/mapping.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/core/threads.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

using Form = GpuMapping::Form;

/// A chunk unrolls the body. These bound the compile time, and keep its values in registers.
constexpr int kMostUnrolledForRows = 4096;
constexpr int kMostUnrolledForElements = 1600;
constexpr std::size_t kMostRegisters = 128;

/// Positions run a little past the ends of rows and grids before they are clamped.
constexpr std::int64_t kMostFor32Bits = (std::int64_t{1} << 31) - (1 << 16);

/// Where neighbouring threads take neighbouring rows, a workgroup is a warp wide and this deep.
constexpr int kTeamAcrossRows = kGroupSize / kReduceLanes;
constexpr int kLongChunk = 16;
constexpr int kShortChunk = kReduceLanes / kTeamAcrossRows;

constexpr std::int64_t kEnoughThreads = 1 << 16;
constexpr std::int64_t kMostShares = 64;

/// The row classes that can be held, shortest first. The last two pay only with several passes.
constexpr std::array<GpuMapping, 5> kHeldAlongRows{{{Form::kHeld, 8, 4},
                                                    {Form::kHeld, kReduceLanes, 4},
                                                    {Form::kHeld, kReduceLanes, 16},
                                                    {Form::kHeld, kReduceLanes, 32},
                                                    {Form::kHeld, kGroupSize, 16}}};
constexpr std::array<GpuMapping, 1> kHeldAcrossRows{{{Form::kHeld, 1, 8}}};
static_assert(kHeldAlongRows.back().team * kHeldAlongRows.back().chunk == kReduceBlock);

std::size_t registers_for(DType type) { return size_of(type) == 8 ? 2 : 1; }

}  // namespace

// Integer sums do not depend on order, so each thread of a large team stages only its total.
int staged_values(const GpuMapping& mapping, DType type) {
  return mapping.team > kReduceLanes && is_floating(type) ? kGroupSize * mapping.chunk : kGroupSize;
}

GpuMapper::GpuMapper(const Kernel& kernel, const GpuTarget& target)
    : space_(kernel.space),
      target_(target),
      instructions_(kernel.body.size()),
      contracts_(kernel.body.contains(Op::kContract)),
      in_order_(kernel.runs_in_order()),
      scatters_(kernel.scatters()) {
  const PerInstruction<Dependence> dependences = find_dependences(kernel);
  for (Id id = 0; id < kernel.body.size(); ++id) {
    const auto& [op, type, varying, operands, operand] = kernel.body[id];
    if (is_reduction(op)) {
      ++reductions_;
      if (std::ranges::count(reduced_types_, type) == 0) reduced_types_.push_back(type);
    }
    if (op != Op::kInput && op != Op::kOutput) continue;
    if (space_.operands[operand][space_.lane_axis] == Stride::kOne) {
      consecutive_.push_back({operand, size_of(type), op == Op::kOutput});
    } else {
      has_scattered_output_ |= op == Op::kOutput;
    }
    if (op == Op::kInput && (dependences[id].axes & ~space_.kept_axes()) != 0)
      registers_ += registers_for(type);
  }
  const std::vector<Pass> passes = split_into_passes(kernel);
  has_several_passes_ = passes.size() > 1;
  for (const Pass& pass : passes) {
    for (const Id id : pass.worth_keeping) registers_ += registers_for(kernel.body[id].type);
  }
  width_ = choose_width();
}

// A long formula is bound by arithmetic, so it loses nothing by narrow loads.
int GpuMapper::choose_width() const {
  if (scatters_ || has_scattered_output_ || consecutive_.empty()) return 1;
  const std::size_t largest = std::ranges::max(consecutive_, {}, &Consecutive::size).size;
  const auto width = static_cast<int>(kWideBytes / std::max<std::size_t>(largest, 2));
  return instructions_ * width <= kMostUnrolledForElements ? width : 1;
}

bool GpuMapper::can_unroll(int chunk) const {
  return instructions_ * chunk <= kMostUnrolledForRows &&
         registers_ * static_cast<std::size_t>(chunk) <= kMostRegisters;
}

bool GpuMapper::can_stage(const GpuMapping& mapping) const {
  std::int64_t bytes = 0;
  for (const DType type : reduced_types_)
    bytes += staged_values(mapping, type) * element_bytes(type);
  return bytes <= target_.shared_bytes;
}

GpuMapping GpuMapper::map_rows(std::int64_t length) const {
  if (in_order_) return {Form::kInOrder};
  if (contracts_) return {Form::kStreamed, 1, 8};
  const bool along_rows = space_.lane_axis >= space_.kept_rank;
  std::span<const GpuMapping> classes = kHeldAcrossRows;
  if (along_rows) classes = std::span(kHeldAlongRows).first(has_several_passes_ ? 5 : 3);
  for (const GpuMapping& held : classes) {
    if (length <= std::int64_t{held.team} * held.chunk && can_unroll(held.chunk) && can_stage(held))
      return held;
  }
  return {length > kReduceBlock ? Form::kStepped : Form::kStreamed,
          along_rows ? kReduceLanes : kTeamAcrossRows,
          can_unroll(kLongChunk) ? kLongChunk : kShortChunk};
}

// Each share of a scatter reads all its row's indices, so more of them soon stop paying.
std::int64_t GpuMapper::count_blocks(const GpuMapping& mapping, std::int64_t rows,
                                     std::int64_t length) const {
  if (mapping.form == Form::kStepped) return divide_up(length, kReduceBlock);
  if (mapping.form != Form::kInOrder || !scatters_) return 1;
  return std::clamp<std::int64_t>(std::min(kEnoughThreads / rows, length / kLongChunk), 1,
                                  kMostShares);
}

bool GpuMapper::is_aligned(std::span<const Bits> arguments, bool outputs) const {
  for (const auto& [operand, size, is_output] : consecutive_) {
    if (is_output != outputs) continue;
    if (arguments[space_.base_argument(operand)] % (size * static_cast<std::size_t>(width_)) != 0)
      return false;
    for (std::size_t axis = 0; axis < space_.lane_axis; ++axis) {
      if (space_.stride(arguments, operand, axis) % width_ != 0) return false;
    }
  }
  return true;
}

bool GpuMapper::positions_fit_32_bits(std::span<const Bits> arguments) const {
  for (std::size_t operand = 0; operand < space_.operands.size(); ++operand) {
    std::int64_t reach = 0;
    for (std::size_t axis = 0; axis < space_.rank(); ++axis) {
      reach +=
          std::abs(space_.stride(arguments, operand, axis)) * (Space::extent(arguments, axis) - 1);
    }
    if (reach > kMostFor32Bits) return false;
  }
  return true;
}

GpuMapping GpuMapper::choose(std::vector<Bits>& arguments) const {
  std::int64_t rows = 1;
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < space_.rank(); ++axis)
    (axis < space_.kept_rank ? rows : length) *= Space::extent(arguments, axis);
  GpuMapping mapping = space_.reduced_rank == 0 ? GpuMapping{.chunk = width_} : map_rows(length);
  const std::int64_t blocks = count_blocks(mapping, rows, length);
  std::int64_t tasks = rows * blocks;
  const bool is_wide = mapping.form == Form::kElements && width_ > 1;
  if (is_wide) {
    const std::int64_t last = Space::extent(arguments, space_.lane_axis);
    tasks = rows / last * divide_up(last, width_);
  }
  const std::int64_t most_results =
      mapping.form == Form::kStepped ? reductions_ * std::int64_t{sizeof(Bits)} : 0;
  if (length > kMostFor32Bits || rows * blocks > kMostFor32Bits / (1 + most_results) ||
      !positions_fit_32_bits(arguments))
    mapping.position_type = int64;
  arguments.insert(arguments.end(),
                   {to_bits(tasks), to_bits(rows), to_bits(length), to_bits(blocks),
                    to_bits(is_wide && is_aligned(arguments, false)),
                    to_bits(is_wide && is_aligned(arguments, true)), 0});
  return mapping;
}

}  // namespace frit::ir
