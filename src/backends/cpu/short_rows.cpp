#include <algorithm>
#include <mutex>

#include "backends/cpu/executable.hpp"
#include "backends/cpu/tiered_program.hpp"
#include "base/borrowed.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using ir::Space;

class ShortRows final : public runtime::Executable {
 public:
  ShortRows(ir::Kernel kernel, std::shared_ptr<runtime::Executable> usual)
      : kernel_(std::move(kernel)), usual_(std::move(usual)) {}

  void launch(std::span<const Bits> arguments) override {
    const std::size_t last = kernel_.space.lane_axis;
    const std::int64_t rows = Space::extent(arguments, last - 1);
    const std::int64_t length = Space::extent(arguments, last);
    if (length < kLongEnough && rows >= 16 * kRowsAsOne && can_join_rows(arguments))
      return launch_with_rows_joined(arguments);
    if (length >= kShortRow || rows < kRowsAsOne) return usual_->launch(arguments);
    std::call_once(once_, [&] {
      // Treat the last axis as reduced, with no reduction: it then loops inside each tile of rows.
      ir::Kernel transposed = kernel_;
      transposed.space.kept_rank = last;
      transposed.space.reduced_rank = 1;
      transposed.space.lane_axis = last - 1;
      across_ = make_executable(transposed);
    });
    across_->launch(arguments);
  }

 private:
  /// So many rows of any length are a whole number of vectors.
  static constexpr std::int64_t kRowsAsOne = 64;
  static constexpr std::int64_t kLongEnough = 64;

  /// Whether each operand's rows follow each other evenly, or it is one contiguous, broadcast row.
  bool can_join_rows(std::span<const Bits> arguments) const {
    const Space& space = kernel_.space;
    return space.rank() == 2 &&
           std::ranges::all_of(kernel_.body.instructions, [&](const auto& each) {
             if (!is_access(each.op) && each.op != ir::Op::kPosition) return true;
             const std::int64_t down = space.stride(arguments, each.immediate, 0);
             const std::int64_t along = space.stride(arguments, each.immediate, 1);
             return down == along * Space::extent(arguments, 1) ||
                    (each.op == ir::Op::kInput && down == 0 && along == 1);
           });
  }

  /// Joins many rows into one long one. Broadcast rows are repeated in scratch memory to match.
  void launch_with_rows_joined(std::span<const Bits> arguments) const {
    const Space& space = kernel_.space;
    const std::int64_t rows = Space::extent(arguments, 0), length = Space::extent(arguments, 1);
    const std::int64_t whole = rows / kRowsAsOne * kRowsAsOne,
                       room = kRowsAsOne * length * sizeof(Bits);
    std::vector<Bits> joined(arguments.begin(), arguments.end()), rest = joined;
    joined[0] = rows / kRowsAsOne;
    joined[1] = length * kRowsAsOne;
    rest[0] = rows - whole;
    const Borrowed<runtime::Scratch, ShortRows> scratch;
    std::byte* const copies = scratch->reserve(room * space.operands.size());
    for (const ir::Instruction& each : kernel_.body.instructions) {
      if (!is_access(each.op) && each.op != ir::Op::kPosition) continue;
      const std::size_t base = space.base_argument(each.immediate),
                        down = space.stride_argument(each.immediate, 0);
      const std::size_t size = is_access(each.op) ? size_of(each.type) : 1;
      joined[down] = arguments[down] * kRowsAsOne;
      rest[base] = arguments[base] + arguments[down] * whole * size;
      if (arguments[down] != 0 || arguments[down + 1] == 0) continue;
      std::byte* const copy = copies + each.immediate * room;
      for (std::int64_t row = 0; row < kRowsAsOne; ++row)
        std::copy_n(from_bits<const std::byte*>(arguments[base]), length * size,
                    copy + row * length * size);
      joined[base] = to_bits(copy);
    }
    usual_->launch(joined);
    if (rows > whole) usual_->launch(rest);
  }

  ir::Kernel kernel_;
  std::shared_ptr<runtime::Executable> usual_, across_;
  std::once_flag once_;
};

}  // namespace

std::shared_ptr<runtime::Executable> with_short_rows(const ir::Kernel& kernel,
                                                     std::shared_ptr<runtime::Executable> usual) {
  if (kernel.space.kept_rank == 1 || kernel.space.reduced_rank > 0 || kernel.scatters())
    return usual;
  return std::make_shared<ShortRows>(kernel, std::move(usual));
}

}  // namespace frit::cpu
