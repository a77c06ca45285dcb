#include "backends/gpu/integer_matmul.hpp"

#include <array>

#include "backends/gpu/dispatch.hpp"
#include "backends/gpu/exact_division.hpp"
#include "base/shape.hpp"
#include "runtime/buffer.hpp"

namespace frit::gpu {

void IntegerMultiplier::multiply(const runtime::IntegerMatmul& problem,
                                 const runtime::Addresses& at) {
  using enum IntegerKernel::Job;
  // Rows that go one by one each read the weight anew. That is quicker than tiles that are nearly
  // empty, or too few for the device.
  constexpr std::int64_t kMostRowsOneByOne = 6, kMostResultsOneByOne = 1 << 16;
  const auto& [weight, rows] = problem;
  const std::int64_t runs = weight.columns / runtime::IntegerMatmul::kRoundedRun;
  const Bits x = to_bits(at.inputs[0]), blocks = to_bits(at.inputs[1]);
  // Some devices want a real address even where nothing is read or written.
  std::array<Bits, static_cast<std::size_t>(IntegerArgument::kCount)> arguments{
      x, x, x, blocks, to_bits(at.outputs[0]), to_bits(rows), to_bits(weight.rows), to_bits(runs)};
  const auto launch = [&](const IntegerKernel& kernel, std::int64_t groups) {
    check_grid(device_, groups);
    dispatch_for(kernel).launch(arguments, groups);
  };
  const bool is_even = blocks % 2 == 0;
  if (rows <= kMostRowsOneByOne ||
      (rows < IntegerKernel::kTileSide && rows * weight.rows <= kMostResultsOneByOne)) {
    return launch({kOneRow, weight.format, is_even},
                  rows * divide_up(weight.rows, IntegerKernel::kColumnsOfOneRow));
  }
  // The device runs work in order, so these can be freed once their readers are queued.
  const runtime::Buffer quads(device_.allocator(), rows * weight.columns);
  const runtime::Buffer steps(device_.allocator(), rows * runs * element_bytes(float32));
  arguments[to_bits(IntegerArgument::kQuads)] = to_bits(quads.data());
  arguments[to_bits(IntegerArgument::kSteps)] = to_bits(steps.data());
  launch({kRound}, divide_up(rows * runs, ir::kGroupSize));
  launch({kTiles, weight.format, is_even}, divide_up(rows, IntegerKernel::kTileSide) *
                                               divide_up(weight.rows, IntegerKernel::kTileSide));
}

const Dispatch& IntegerMultiplier::dispatch_for(const IntegerKernel& kernel) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Dispatch>& built = built_[kernel];
  if (!built) {
    ir::Program program = trace_integer_kernel(kernel, !device_.dialect.dot_bytes.empty());
    if (!device_.abilities.exact_division) program = with_exact_division(program);
    built = std::make_shared<Dispatch>(device_, program, to_bits(IntegerArgument::kCount));
  }
  return *built;
}

}  // namespace frit::gpu
