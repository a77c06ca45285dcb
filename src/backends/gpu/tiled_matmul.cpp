#include "backends/gpu/tiled_matmul.hpp"

#include <algorithm>

#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/loops.hpp"
#include "lang/threads.hpp"

namespace frit::gpu {
namespace {

using ir::Id;
using ir::kGroupSize;
using ir::Op;
using lang::Array;
using lang::Value;

/// The side of a workgroup's square, and of a thread's.
constexpr int kTile = 64;
constexpr int kPatch = 4;
constexpr int kPatches = kTile / kPatch;
static_assert(kPatches * kPatches == kGroupSize);
/// How far along K the shared slices reach.
constexpr int kSlice = 16;
/// Padding spreads a column of a slice over the banks of workgroup memory.
constexpr int kPitch = kTile + kPatch;

/// The body's first instruction with this op, or its size.
Id find(const ir::Program& body, Op op) {
  return static_cast<Id>(std::ranges::find(body.instructions, op, &ir::Instruction::op) -
                         body.instructions.begin());
}

Value multiply_add(Value a, Value b, Value sum) {
  return is_floating(sum.dtype()) ? fma(a, b, sum) : sum + a * b;
}

/// Calls `add(start)` for each `step` indices of K, and `end_block()` after each block of the sum.
void in_blocks(Value k_size, int step, const std::function<void(Value)>& add,
               const std::function<void()>& end_block) {
  lang::loop(0, k_size, ir::kContractBlock, [&](Value first) {
    lang::loop(first, first + min(k_size - first, ir::kContractBlock), step, add);
    end_block();
  });
}

void store_results(const ir::Program& body, ir::BodyEmitter& emitter, Value sum) {
  emitter.supply(find(body, Op::kContract), [sum] { return sum.id(); });
  for (Id id = 0; id < body.size(); ++id) {
    if (body[id].op == Op::kOutput) emitter.store(id, ir::kNone);
  }
}

/// Whether the last two kept axes are the rows and the columns of a product of two matrices.
bool multiplies_matrices(const ir::Kernel& kernel) {
  const std::size_t kept = kernel.space.kept_rank;
  if (kept < 2) return false;
  const ir::PerInstruction<ir::Dependence> dependences = find_dependences(kernel);
  const std::array<Id, 4>& operands = kernel.body[find(kernel.body, Op::kContract)].operands;
  return !has_axis(dependences[operands[0]].axes, kept - 1) &&
         !has_axis(dependences[operands[1]].axes, kept - 2);
}

/// For any other, such as a matrix-vector product: a thread for each element of the result.
void trace_by_elements(const ir::Kernel& kernel) {
  constexpr int kAtOnce = 8;
  ir::BodyEmitter emitter(kernel, lang::Tracing::builder());
  const std::size_t kept = kernel.space.kept_rank;
  const ir::Instruction& contraction = kernel.body[find(kernel.body, Op::kContract)];
  const std::vector<Id> extents = emitter.extents(0, kept);
  Value count = Value::of(extents[0]);
  for (const Id extent : std::span(extents).subspan(1)) count = count * Value::of(extent);
  const Value element = lang::group_index() * kGroupSize + lang::local_index();
  lang::when(element < count, [&] {
    emitter.move_to(0, ir::emit_unravel(lang::Tracing::builder(), element.id(), extents));
    const Value k_size = Value::of(emitter.extent(kept));
    const Array chain = lang::private_array(1, contraction.type);
    const Array total = lang::private_array(1, contraction.type);
    chain.at(0) = 0;
    total.at(0) = 0;
    const auto add = [&](Value start) {
      lang::repeat(kAtOnce, [&](Value i) {
        const ir::BodyEmitter::Scope scope(emitter);
        emitter.move_to(kept, {min(start + i, k_size - 1).id()});
        const Value a = Value::of(emitter.value(contraction.operands[0]));
        const Value b = Value::of(emitter.value(contraction.operands[1]));
        const Value before = chain[0];
        chain.at(0) = select(start + i < k_size, multiply_add(a, b, before), before);
      });
    };
    in_blocks(k_size, kAtOnce, add, [&] {
      total.at(0) = total[0] + chain[0];
      chain.at(0) = 0;
    });
    store_results(kernel.body, emitter, total[0]);
  });
}

class TiledMatmul {
 public:
  explicit TiledMatmul(const ir::Kernel& kernel)
      : body_(kernel.body),
        contraction_(find(body_, Op::kContract)),
        dtype_(body_[contraction_].type),
        row_axis_(kernel.space.kept_rank - 2),
        emitter_(kernel, lang::Tracing::builder()),
        rows_(extent(row_axis_)),
        columns_(extent(row_axis_ + 1)),
        k_size_(extent(row_axis_ + 2)) {
    const auto is_strided = [&](Id id) {
      return kernel.space.operands[body_[id].immediate][row_axis_ + 1] == ir::Stride::kAny;
    };
    is_right_transposed_ =
        !emitter_.inputs_of({body_[contraction_].operands[1]}, is_strided).empty();
  }

  void trace() {
    move_to_tile();
    const Value thread = lang::local_index();
    const Value row = thread / kPatches * kPatch;
    const Value column = thread % kPatches * kPatch;
    const Array left = lang::shared_array(kSlice * kPitch, dtype_);
    const Array right = lang::shared_array(kSlice * kPitch, dtype_);
    const Array chains = lang::private_array(kPatch * kPatch, dtype_);
    const Array totals = lang::private_array(kPatch * kPatch, dtype_);
    for_patch([&](Value, Value, Value cell) {
      chains.at(cell) = 0;
      totals.at(cell) = 0;
    });
    const auto add_slice = [&](Value start) {
      load_slices(start, left, right);
      lang::barrier();
      lang::repeat(kSlice, [&](Value k) {
        for_patch([&](Value i, Value j, Value cell) {
          chains.at(cell) = multiply_add(left[k * kPitch + row + i], right[k * kPitch + column + j],
                                         chains[cell]);
        });
      });
      lang::barrier();
    };
    in_blocks(k_size_, kSlice, add_slice, [&] {
      for_patch([&](Value, Value, Value cell) {
        totals.at(cell) = totals[cell] + chains[cell];
        chains.at(cell) = 0;
      });
    });
    for_patch([&](Value i, Value j, Value cell) {
      store(first_row_ + row + i, first_column_ + column + j, totals[cell]);
    });
  }

 private:
  Value extent(std::size_t axis) const { return Value::of(emitter_.extent(axis)); }

  static void for_patch(const std::function<void(Value, Value, Value)>& body) {
    lang::repeat(kPatch, [&](Value i) {
      lang::repeat(kPatch, [&](Value j) { body(i, j, i * kPatch + j); });
    });
  }

  void move_to_tile() {
    std::vector<Id> extents = emitter_.extents(0, row_axis_);
    for (const Value side : {rows_, columns_}) extents.push_back(((side - 1) / kTile + 1).id());
    const std::vector<Id> index =
        ir::emit_unravel(lang::Tracing::builder(), lang::group_index().id(), extents);
    emitter_.move_to(0, index);
    first_row_ = Value::of(index[row_axis_]) * kTile;
    first_column_ = Value::of(index[row_axis_ + 1]) * kTile;
  }

  /// An element of the left or the right operand; past a matrix's edge, the nearest one.
  Value operand(std::size_t side, Value row, Value column, Value k) {
    const ir::BodyEmitter::Scope scope(emitter_);
    emitter_.move_to(row_axis_, {min(row, rows_ - 1).id(), min(column, columns_ - 1).id(),
                                 min(k, k_size_ - 1).id()});
    return Value::of(emitter_.value(body_[contraction_].operands[side]));
  }

  // Past the end of K, both factors are 0.
  void load_slices(Value start, const Array& left, const Array& right) {
    lang::repeat(kTile * kSlice / kGroupSize, [&](Value turn) {
      const Value place = turn * kGroupSize + lang::local_index();
      const Value row = place / kSlice;
      const Value left_k = place % kSlice;
      const Value a = operand(0, first_row_ + row, first_column_, start + left_k);
      const Value column = is_right_transposed_ ? row : place % kTile;
      const Value right_k = is_right_transposed_ ? left_k : place / kTile;
      const Value b = operand(1, first_row_, first_column_ + column, start + right_k);
      left.at(left_k * kPitch + row) = select(start + left_k < k_size_, a, 0);
      right.at(right_k * kPitch + column) = select(start + right_k < k_size_, b, 0);
    });
  }

  void store(Value row, Value column, Value sum) {
    lang::when((row < rows_) & (column < columns_), [&] {
      const ir::BodyEmitter::Scope scope(emitter_);
      emitter_.move_to(row_axis_, {row.id(), column.id()});
      store_results(body_, emitter_, sum);
    });
  }

  const ir::Program& body_;
  Id contraction_;
  DType dtype_;
  std::size_t row_axis_;
  ir::BodyEmitter emitter_;
  Value rows_, columns_, k_size_;
  /// If so, neighbouring threads load it along K, like the left operand.
  bool is_right_transposed_ = false;
  Value first_row_ = 0, first_column_ = 0;
};

}  // namespace

std::int64_t count_matmul_workgroups(const ir::Kernel& kernel, std::span<const Bits> arguments) {
  const bool has_tiles = multiplies_matrices(kernel);
  const std::size_t kept = kernel.space.kept_rank;
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < kept; ++axis) {
    const std::int64_t extent = ir::Space::extent(arguments, axis);
    count *= has_tiles && axis + 2 >= kept ? divide_up(extent, kTile) : extent;
  }
  return has_tiles ? count : divide_up(count, kGroupSize);
}

ir::GpuStep schedule_matmul(const ir::Kernel& kernel, DType position_type) {
  ir::Program program{.instructions = {}, .tables = kernel.body.tables};
  const lang::Tracing tracing(program, position_type);
  multiplies_matrices(kernel) ? TiledMatmul(kernel).trace() : trace_by_elements(kernel);
  ir::verify(program, ir::Stage::kThreads);
  return {.program = ir::drop_unused(program)};
}

}  // namespace frit::gpu
