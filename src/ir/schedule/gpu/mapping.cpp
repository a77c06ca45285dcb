#include "ir/schedule/gpu/mapping.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "ir/core/threads.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

using Form = GpuMapping::Form;

/// A thread's elements unroll the body. This bounds the compile time.
constexpr int kMostUnrolledForElements = 1600;

/// Most of a tile would be empty along a shorter axis.
constexpr std::int64_t kLeastTiledExtent = 16;

/// A scatter with so many rows, or with shorter ones, gains nothing from sorting.
constexpr std::int64_t kManyScatteredRows = 1 << 16;
constexpr std::int64_t kLeastSortedLength = 32;

std::size_t registers_for(DType type) { return size_of(type) == 8 ? 2 : 1; }

/// Places that share a key are only written one after the other, so a few of those do no harm.
int key_bits_for(std::int64_t length) { return length <= 1 << 15 ? 16 : 24; }

}  // namespace

bool shares_indices(const Kernel& kernel) {
  const auto scatter = std::ranges::find(kernel.body.instructions, Op::kScatter, &Instruction::op);
  return scatter != kernel.body.instructions.end() &&
         (find_dependences(kernel)[scatter->operands[1]].axes & kernel.space.kept_axes()) == 0;
}

Id find_integer_accumulator(const Kernel& kernel) {
  const Program& body = kernel.body;
  const auto writes = [](const Instruction& each) { return is_output(each.op); };
  if (std::ranges::count_if(body.instructions, writes) != 1) return kNone;
  const Instruction& scatter = *std::ranges::find_if(body.instructions, writes);
  const Instruction& sum = body[scatter.operands[0]];
  if (scatter.op != Op::kScatter || sum.op != Op::kAdd || !is_integer(sum.type)) return kNone;
  const auto reads_target = [&](const Instruction& each) {
    return is_access(each.op) && !writes(each) && each.immediate == scatter.immediate;
  };
  const Id old = sum.operands[reads_target(body[sum.operands[0]]) ? 0 : 1];
  std::int64_t uses = 0;
  for (const Instruction& each : body.instructions) uses += std::ranges::count(each.operands, old);
  const bool is_old = reads_target(body[old]) && body[old].op == Op::kGather &&
                      body[old].operands[0] == scatter.operands[1];
  return is_old && uses == 1 && std::ranges::count_if(body.instructions, reads_target) == 1 ? old
                                                                                            : kNone;
}

GpuMapper::GpuMapper(const Kernel& kernel, const GpuTarget& target)
    : space_(kernel.space),
      target_(target),
      instructions_(kernel.body.size()),
      follows_data_(kernel.body.contains(Op::kGather) || kernel.has_loops()),
      contracts_(kernel.body.contains(Op::kContract)),
      in_order_(kernel.runs_in_order()),
      scatters_(kernel.scatters()),
      shares_indices_(shares_indices(kernel)) {
  const PerInstruction<Dependence> dependences = find_dependences(kernel);
  for (Id id = 0; id < kernel.body.size(); ++id) {
    const Instruction& each = kernel.body[id];
    if (each.op == Op::kInput || each.op == Op::kOutput) note_access(each, dependences[id].axes);
    if (!is_reduction(each.op)) continue;
    ++reductions_;
    if (std::ranges::count(reduced_types_, each.type) == 0) reduced_types_.push_back(each.type);
  }
  if (const Id old = find_integer_accumulator(kernel); old != kNone) {
    const std::size_t bytes = size_of(kernel.body[old].type);
    adds_atomically_ = bytes >= sizeof(std::int32_t) && bytes <= target.atomic_bytes;
  }
  const std::vector<Pass> passes = split_into_passes(kernel);
  has_several_passes_ = passes.size() > 1;
  for (const Pass& pass : passes) {
    for (const Id id : pass.worth_keeping) registers_ += registers_for(kernel.body[id].type);
  }
  if (!consecutive_.empty() && !scatters_ && !has_scattered_output_)
    widest_ = static_cast<int>(kWideBytes / std::max<std::size_t>(largest_, 2));
}

void GpuMapper::note_access(const Instruction& access, AxisSet axes) {
  const bool is_per_row = space_.reduced_rank > 0 && (axes & ~space_.kept_axes()) == 0;
  if (is_per_row) return;
  const Access own{access.immediate, access.type, access.op == Op::kOutput};
  const Stride stride = space_.operands[own.operand][space_.lane_axis];
  if (stride == Stride::kOne) {
    consecutive_.push_back(own);
    largest_ = std::max(largest_, size_of(own.type));
  } else if (own.is_output) {
    has_scattered_output_ = true;
  } else if (stride == Stride::kAny) {
    strided_.push_back(own);
  }
  if (own.is_output) return;
  (stride == Stride::kZero ? registers_per_load_ : registers_) += registers_for(access.type);
}

// A long formula is bound by arithmetic, so it loses little by narrower loads.
GpuMapping GpuMapper::map_elements() const {
  int width = widest_;
  while (width > 1 && instructions_ * width > kMostUnrolledForElements) width /= 2;
  return {.width = width};
}

std::optional<GpuMapping> GpuMapper::map_tiles(Arguments arguments) const {
  if (scatters_ || Space::extent(arguments, space_.lane_axis) < kLeastTiledExtent) return {};
  for (std::size_t axis = 0; axis < space_.lane_axis; ++axis) {
    if (Space::extent(arguments, axis) < kLeastTiledExtent) continue;
    GpuMapping tiles{.form = Form::kTiled, .tiled_axis = axis};
    std::int64_t bytes = 0;
    for (const auto& [operand, type, is_output] : strided_) {
      if (operand >= 64 || std::abs(space_.stride(arguments, operand, axis)) != 1) continue;
      tiles.transposed |= std::uint64_t{1} << operand;
      bytes += element_bytes(type);
    }
    for (const int side : {64, 32}) {
      tiles.team = side;
      tiles.chunk = side * side / kGroupSize;
      if (bytes > 0 && bytes * side * (side + 1) <= target_.shared_bytes &&
          instructions_ * tiles.chunk <= kMostUnrolledForElements)
        return tiles;
    }
  }
  return {};
}

GpuMapping GpuMapper::map_in_order(std::int64_t rows, std::int64_t length) const {
  if (adds_atomically_) return {Form::kAtomic};
  if (scatters_) {
    const std::int64_t keys = shares_indices_ ? length : rows * length;
    const bool sorts =
        rows < kManyScatteredRows && length >= kLeastSortedLength && keys <= kMostFor32Bits;
    return {sorts ? Form::kSorted : Form::kInOrder};
  }
  if (!lanes_run_along_rows(space_) || has_scattered_output_) return {Form::kInOrder};
  // An output takes the place of an input of its type, and each row is padded by one element.
  std::map<DType, std::array<std::int64_t, 2>> counts;
  for (const Access& each : consecutive_) ++counts[each.type][each.is_output ? 1 : 0];
  for (const Access& each : strided_) ++counts[each.type][0];
  std::int64_t bytes = 0;
  for (const auto& [type, both] : counts) bytes += std::ranges::max(both) * element_bytes(type);
  for (const int columns : {16, 8}) {
    if (length >= columns && bytes * kGroupSize * (columns + 1) <= target_.shared_bytes)
      return {.form = Form::kInOrder, .chunk = columns};
  }
  return {Form::kInOrder};
}

GpuMapping GpuMapper::map(Arguments arguments, std::int64_t rows, std::int64_t length) const {
  if (space_.reduced_rank == 0) return map_tiles(arguments).value_or(map_elements());
  return in_order_ ? map_in_order(rows, length) : map_rows(arguments, rows, length);
}

bool GpuMapper::is_aligned(Arguments arguments, int width, bool outputs) const {
  for (const auto& [operand, type, is_output] : consecutive_) {
    if (is_output != outputs) continue;
    if (arguments[space_.base_argument(operand)] % to_bits(element_bytes(type) * width) != 0)
      return false;
    for (std::size_t axis = 0; axis < space_.rank(); ++axis) {
      if (axis != space_.lane_axis && space_.stride(arguments, operand, axis) % width != 0)
        return false;
    }
  }
  return true;
}

bool GpuMapper::positions_fit_32_bits(Arguments arguments) const {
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

std::int64_t GpuMapper::count_tasks(const GpuMapping& mapping, Arguments arguments,
                                    std::int64_t rows, std::int64_t length) const {
  const auto cut = [&](std::int64_t count, std::size_t axis, int part) {
    const std::int64_t extent = Space::extent(arguments, axis);
    return part == 1 ? count : count / extent * divide_up(extent, part);
  };
  if (mapping.form == Form::kTiled)
    return cut(cut(rows, space_.lane_axis, mapping.team), mapping.tiled_axis, mapping.team);
  if (mapping.form == Form::kSorted || mapping.form == Form::kAtomic) return rows * length;
  if (!lanes_run_along_rows(space_)) rows = cut(rows, space_.lane_axis, mapping.width);
  return mapping.form == Form::kStepped ? rows * divide_up(length, kReduceBlock) : rows;
}

GpuMapping GpuMapper::choose(std::vector<Bits>& arguments) const {
  std::int64_t rows = 1;
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < space_.rank(); ++axis)
    (axis < space_.kept_rank ? rows : length) *= Space::extent(arguments, axis);
  GpuMapping mapping = map(arguments, rows, length);
  const std::int64_t tasks = count_tasks(mapping, arguments, rows, length);
  const bool is_stepped = mapping.form == Form::kStepped;
  const std::int64_t blocks = is_stepped ? divide_up(length, kReduceBlock) : 1;
  const std::int64_t most_results = is_stepped ? reductions_ * std::int64_t{sizeof(Bits)} : 0;
  if (length > kMostFor32Bits || tasks > kMostFor32Bits ||
      rows * blocks > kMostFor32Bits / (1 + most_results) || !positions_fit_32_bits(arguments))
    mapping.position_type = int64;

  arguments.resize(argument_number(space_, GpuArgument::kCount));
  const auto set = [&](GpuArgument which, auto value) {
    arguments[argument_number(space_, which)] = to_bits(value);
  };
  set(GpuArgument::kTasks, tasks);
  set(GpuArgument::kRows, rows);
  set(GpuArgument::kLength, length);
  if (mapping.form == Form::kElements && mapping.width > 1) {
    set(GpuArgument::kWideLoads, is_aligned(arguments, mapping.width, false));
    set(GpuArgument::kWideStores, is_aligned(arguments, mapping.width, true));
  } else if (is_stepped) {
    const Bits folders =
        std::min<Bits>(std::bit_ceil(to_bits(divide_up(blocks, kFoldedAtOnce))), kGroupSize);
    set(GpuArgument::kBlocks, blocks);
    set(GpuArgument::kFolders, folders);
    set(GpuArgument::kAllFolders, folders * to_bits(rows));
  } else if (mapping.form == Form::kSorted) {
    set(GpuArgument::kKeyCount, shares_indices_ ? length : tasks);
    set(GpuArgument::kKeyBits, std::int64_t{key_bits_for(length)});
  }
  return mapping;
}

}  // namespace frit::ir
