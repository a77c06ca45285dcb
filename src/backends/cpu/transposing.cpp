// Lanes that run across an operand's rows touch a cache line each, and gathers are slow besides. So
// such a launch goes tile by tile: the operand's tile is transposed into scratch memory with vector
// shuffles, and the same body then runs on it as on any contiguous operand.

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "backends/cpu/executable.hpp"
#include "backends/cpu/transpose.hpp"
#include "base/borrowed.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using ir::Op;
using ir::Space;

// A tile's rows and columns. It stays in L2, and the padding spreads a column over L1's sets.
constexpr std::int64_t kRows = 128;
constexpr std::int64_t kColumns = 256;
constexpr std::int64_t kPadding = 16;
/// A row kernel's tile has whole rows, and fewer of them if they are long.
constexpr std::int64_t kLongestRow = 16384;
/// Shorter axes are not worth the trouble.
constexpr std::int64_t kLeastExtent = 16;
constexpr double kTimePerElement = 0.3;

struct Workspace {
  std::vector<Bits> arguments;
  runtime::Scratch tiles;
};

class TransposingExecutable final : public runtime::Executable {
 public:
  TransposingExecutable(ir::Kernel kernel, std::vector<std::size_t> candidates)
      : kernel_(std::move(kernel)),
        candidates_(std::move(candidates)),
        sizes_(space().operands.size(), 1) {
    for (const ir::Instruction& each : kernel_.body.instructions) {
      if (is_access(each.op)) sizes_[each.immediate] = element_bytes(each.type);
    }
  }

  void launch(std::span<const Bits> arguments) override {
    const Tiling tiling = choose(arguments);
    runtime::Executable& inner = variant(tiling);
    if (tiling.operands.empty()) return inner.launch(arguments);
    double elements = 1;
    std::int64_t tiles = 1;
    for (std::size_t axis = 0; axis < space().rank(); ++axis) {
      elements *= static_cast<double>(Space::extent(arguments, axis));
      tiles *= divide_up(Space::extent(arguments, axis), side(tiling, axis));
    }
    if (tiles == 1) return run_tile(arguments, tiling, 0, inner);
    runtime::share_out(tiles, 1, elements * kTimePerElement,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t tile = begin; tile < end; ++tile)
                           run_tile(arguments, tiling, tile, inner);
                       });
  }

 private:
  /// The inputs that are consecutive along another axis than the lanes', and that axis.
  struct Tiling {
    std::vector<std::size_t> operands{};
    std::size_t axis = 0;
    std::int64_t rows = kRows, columns = kColumns;
  };

  const Space& space() const { return kernel_.space; }
  std::int64_t side(const Tiling& tiling, std::size_t axis) const {
    return axis == space().lane_axis ? tiling.columns : axis == tiling.axis ? tiling.rows : 1;
  }

  /// Such a launch cannot start again, and any tile may fail to get its memory.
  bool is_in_place(std::span<const Bits> arguments) const {
    const Bits output = arguments[space().base_argument(sizes_.size() - 1)];
    for (std::size_t operand = 0; operand + 1 < sizes_.size(); ++operand) {
      if (arguments[space().base_argument(operand)] == output) return true;
    }
    return false;
  }

  Tiling choose(std::span<const Bits> arguments) const {
    const std::int64_t length = Space::extent(arguments, space().lane_axis);
    const bool has_rows = space().reduced_rank > 0;
    if (length < kLeastExtent || (has_rows && length > kLongestRow) || is_in_place(arguments))
      return {};
    for (std::size_t axis = space().lane_axis; axis-- > 0;) {
      Tiling tiling{.axis = axis};
      if (has_rows) {
        tiling.columns = length;
        tiling.rows =
            std::min(divide_up(kRows * kColumns, length * kLeastExtent) * kLeastExtent, kRows);
      }
      std::ranges::copy_if(candidates_, std::back_inserter(tiling.operands), [&](std::size_t each) {
        return space().stride(arguments, each, axis) == 1;
      });
      if (!tiling.operands.empty() && Space::extent(arguments, axis) >= kLeastExtent) return tiling;
    }
    return {};
  }

  runtime::Executable& variant(const Tiling& tiling) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<runtime::Executable>& found = variants_[tiling.operands];
    if (found == nullptr) {
      ir::Kernel kernel = kernel_;
      for (const std::size_t operand : tiling.operands)
        kernel.space.operands[operand].back() = ir::Stride::kOne;
      found = make_executable(kernel);
    }
    return *found;
  }

  void run_tile(std::span<const Bits> arguments, const Tiling& tiling, std::int64_t tile,
                runtime::Executable& inner) const {
    const Borrowed<Workspace> workspace;
    std::vector<Bits>& own = workspace->arguments;
    own.assign(arguments.begin(), arguments.end());
    for (std::size_t axis = space().rank(); axis-- > 0;) {
      const std::int64_t step = side(tiling, axis);
      const std::int64_t count = divide_up(Space::extent(arguments, axis), step);
      const std::int64_t first = std::exchange(tile, tile / count) % count * step;
      own[Space::extent_argument(axis)] =
          to_bits(std::min(step, Space::extent(arguments, axis) - first));
      for (std::size_t operand = 0; operand < sizes_.size(); ++operand)
        own[space().base_argument(operand)] +=
            to_bits(first * space().stride(arguments, operand, axis) * sizes_[operand]);
    }
    const std::int64_t pitch = (divide_up(tiling.columns, kPadding) | 1) * kPadding;
    const std::int64_t tile_bytes = tiling.rows * pitch * sizeof(Bits);
    std::byte* scratch = workspace->tiles.reserve(tiling.operands.size() * tile_bytes);
    for (const std::size_t operand : tiling.operands) {
      Bits& base = own[space().base_argument(operand)];
      transpose(sizes_[operand], from_bits<const void*>(base),
                space().stride(own, operand, space().lane_axis), Space::extent(own, tiling.axis),
                Space::extent(own, space().lane_axis), scratch, pitch);
      base = to_bits(std::exchange(scratch, scratch + tile_bytes));
      own[space().stride_argument(operand, tiling.axis)] = pitch;
      own[space().stride_argument(operand, space().lane_axis)] = 1;
    }
    inner.launch(own);
  }

  ir::Kernel kernel_;
  /// The inputs whose stride along the lanes is unknown.
  std::vector<std::size_t> candidates_;
  /// For each operand, how far its base moves for one position.
  std::vector<std::int64_t> sizes_;
  std::mutex mutex_;
  std::map<std::vector<std::size_t>, std::shared_ptr<runtime::Executable>> variants_;
};

}  // namespace

std::shared_ptr<runtime::Executable> make_transposing_executable(const ir::Kernel& kernel) {
  std::vector<std::size_t> candidates;
  for (const ir::Instruction& each : kernel.body.instructions) {
    if (each.op == Op::kInput && kernel.space.operands[each.immediate].back() == ir::Stride::kAny)
      candidates.push_back(each.immediate);
  }
  const Space& space = kernel.space;
  if (candidates.empty() || space.lane_axis == 0 || space.lane_axis + 1 < space.rank() ||
      space.reduced_rank > 1 || kernel.runs_in_order() || kernel.scatters())
    return make_executable(kernel);
  return std::make_shared<TransposingExecutable>(kernel, std::move(candidates));
}

}  // namespace frit::cpu
