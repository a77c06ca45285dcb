// One kernel rounds x, with a thread for each run. In the other, a thread walks along one of the
// weight's rows, and multiplies each group by a few rows of x.

#include "backends/gpu/integer_matmul.hpp"

#include <array>
#include <vector>

#include "backends/gpu/dispatch.hpp"
#include "backends/gpu/exact_division.hpp"
#include "base/shape.hpp"
#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "lang/blocks.hpp"
#include "lang/threads.hpp"
#include "runtime/buffer.hpp"

namespace frit::gpu {
namespace integer_kernels {
namespace {

using lang::Array;
using lang::Value;
using runtime::IntegerMatmul;

constexpr int kRun = IntegerMatmul::kRoundedRun, kQuadsPerRun = kRun / 4, kRowsPerThread = 4;

/// Addresses, and then int64 numbers. The rounded integers are four to a word.
enum Argument : std::uint8_t {
  kX,
  kQuads,
  kSteps,
  kWeight,
  kResult,
  kRows,
  kColumns,
  kRuns,
  kCount
};

Value count(Argument which) {
  return Value::of(lang::Tracing::builder().emit(ir::Op::kArgument, int64, {}, which));
}

Array array(Argument which, DType dtype) {
  return {lang::Tracing::builder().emit(ir::Op::kBuffer, dtype, {}, which)};
}

Value thread_number() { return lang::group_index() * ir::kGroupSize + lang::local_index(); }

void round_run(Value run) {
  const Array x = array(kX, float32), quads = array(kQuads, int32);
  std::vector<Value> values;
  Value largest = lang::constant(int32, 0);
  for (int i = 0; i < kRun; ++i)
    largest = max(largest, bitcast(values.emplace_back(x[run * kRun + i]), int32) & 0x7fffffff);
  const Value reach = bitcast(largest, float32);
  const Value step =
      max(reach / IntegerMatmul::kMostInteger, IntegerMatmul::kLeastStep) + reach * 0;
  const Value inverse = 1 / step;
  array(kSteps, float32).at(run) = step;
  for (int quad = 0; quad < kQuadsPerRun; ++quad) {
    Value word = lang::constant(int32, 0);
    for (int i = 0; i < 4; ++i)
      word = word | (cast(round_even(values[4 * quad + i] * inverse), int32) & 0xff) << 8 * i;
    quads.at(run * kQuadsPerRun + quad) = word;
  }
}

/// A block in the device's memory.
struct StoredBlock {
  Value byte(Value position) const { return cast(bytes[first + position], int32); }
  Value bits(const BitField& field, Value item) const {
    const Value position = field.position(item);
    return byte(cast(position >> 3, int64)) >> (position & 7) & field.mask();
  }
  Value half(int at) const { return lang::half_from_bits(byte(at) | byte(at + 1) << 8); }
  Value power_of_two(int at) const { return lang::power_of_two_from_byte(byte(at)); }
  static Value lookup(const CodeTable& table, Value code) {
    const std::vector<double> entries(table.begin(), table.end());
    return cast(lang::lookup(entries, float32, code), int32);
  }
  static Value to_float(Value integer) { return cast(integer, float32); }

  Array bytes;
  Value first;
};

/// Adds a group of the weight's to the sums of those rows of x.
void add_group(const BlockFormat& format, Value column, Value number,
               const std::vector<Value>& rows, const Array& sums) {
  const int groups = format.size / format.group;
  const Value runs = count(kRuns), blocks = runs / (format.size / kRun);
  const StoredBlock block{array(kWeight, uint8),
                          (column * blocks + number / groups) * format.bytes};
  const Value group = cast(number, int32) & (groups - 1);
  std::vector<Value> integers;
  integers.reserve(format.group);
  for (int i = 0; i < format.group; ++i)
    integers.push_back(format.integers.read(block, group * format.group + i));
  for (int own = 0; const Value& row : rows) {
    const Value first = row * runs * kQuadsPerRun + number * (format.group / 4);
    Value dot = lang::constant(int32, 0), total = dot;
    for (int quad = 0; quad < format.group / 4; ++quad) {
      const Value word = array(kQuads, int32)[first + quad];
      for (int i = 0; i < 4; ++i) {
        const Value x = word << (24 - 8 * i) >> 24;
        dot = dot + x * integers[4 * quad + i];
        total = total + x;
      }
    }
    const Value step = array(kSteps, float32)[first / kQuadsPerRun];
    Value sum = fma(cast(dot, float32) * format.scale.read(block, group), step, sums[own]);
    if (format.offset.exists())
      sum = fma(cast(total, float32) * step, format.offset.read(block, group), sum);
    sums.at(own++) = sum;
  }
}

void multiply_rows(const BlockFormat& format, int height) {
  const Value thread = thread_number(), all_rows = count(kRows), columns = count(kColumns);
  const Value column = thread % columns, top = thread / columns * height;
  const Array sums = lang::private_array(height, float32);
  lang::when(top < all_rows, [&] {
    std::vector<Value> rows;
    for (int i = 0; i < height; ++i) {
      rows.push_back(min(top + i, all_rows - 1));
      sums.at(i) = 0;
    }
    lang::loop(0, count(kRuns) * (kRun / format.group), 1,
               [&](Value number) { add_group(format, column, number, rows, sums); });
    for (int i = 0; i < height; ++i)
      array(kResult, float32).at((top + i) * columns + column, top + i < all_rows) = sums[i];
  });
}

ir::Program trace(const BlockFormat* format, int rows) {
  ir::Program program;
  const lang::Tracing tracing(program);
  if (format != nullptr) {
    multiply_rows(*format, rows);
  } else {
    const Value run = thread_number();
    lang::when(run < count(kRows) * count(kRuns), [&] { round_run(run); });
  }
  ir::verify(program, ir::Stage::kThreads);
  return ir::simplify(program);
}

}  // namespace
}  // namespace integer_kernels

void IntegerMultiplier::multiply(const runtime::IntegerMatmul& problem,
                                 const runtime::Addresses& at) {
  using integer_kernels::kRun;
  const auto& [weight, rows] = problem;
  const std::int64_t runs = weight.columns / kRun;
  // The device runs work in order, so these can be freed once their readers are queued.
  const runtime::Buffer quads(device_.allocator(), rows * weight.columns);
  const runtime::Buffer steps(device_.allocator(), rows * runs * element_bytes(float32));
  const std::array<Bits, integer_kernels::kCount> arguments{
      to_bits(at.inputs[0]),  to_bits(quads.data()), to_bits(steps.data()), to_bits(at.inputs[1]),
      to_bits(at.outputs[0]), to_bits(rows),         to_bits(weight.rows),  to_bits(runs)};
  const auto launch = [&](const Dispatch& dispatch, std::int64_t threads) {
    const std::int64_t groups = divide_up(threads, ir::kGroupSize);
    check_grid(device_, groups);
    dispatch.launch(arguments, groups);
  };
  const int height = rows == 1 ? 1 : integer_kernels::kRowsPerThread;
  launch(dispatch_for(nullptr, 0), rows * runs);
  launch(dispatch_for(weight.format, height), divide_up(rows, height) * weight.rows);
}

const Dispatch& IntegerMultiplier::dispatch_for(const BlockFormat* format, int rows) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Dispatch>& built = built_[{format, rows}];
  if (!built) {
    ir::Program program = integer_kernels::trace(format, rows);
    if (!device_.abilities.exact_division) program = with_exact_division(program);
    built = std::make_shared<Dispatch>(device_, program, integer_kernels::kCount, ir::kGroupSize);
  }
  return *built;
}

}  // namespace frit::gpu
