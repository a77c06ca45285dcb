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
    const Array sums = lang::private_array(kPatch * kPatch, dtype_);
    for_patch([&](Value, Value, Value cell) { sums.at(cell) = 0; });
    lang::loop(0, k_size_, kSlice, [&](Value start) {
      load_slices(start, left, right);
      lang::barrier();
      lang::repeat(kSlice, [&](Value k) {
        for_patch([&](Value i, Value j, Value cell) {
          const Value a = left[k * kPitch + row + i];
          const Value b = right[k * kPitch + column + j];
          sums.at(cell) = is_floating(dtype_) ? fma(a, b, sums[cell]) : sums[cell] + a * b;
        });
      });
      lang::barrier();
    });
    for_patch([&](Value i, Value j, Value cell) {
      store(first_row_ + row + i, first_column_ + column + j, sums[cell]);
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

  // Past the end of K, products are -0, which alone leaves every sum as it is.
  void load_slices(Value start, const Array& left, const Array& right) {
    lang::repeat(kTile * kSlice / kGroupSize, [&](Value turn) {
      const Value place = turn * kGroupSize + lang::local_index();
      const Value row = place / kSlice;
      const Value left_k = place % kSlice;
      const Value a = operand(0, first_row_ + row, first_column_, start + left_k);
      const Value column = is_right_transposed_ ? row : place % kTile;
      const Value right_k = is_right_transposed_ ? left_k : place / kTile;
      const Value b = operand(1, first_row_, first_column_ + column, start + right_k);
      left.at(left_k * kPitch + row) =
          select(start + left_k < k_size_, a, -lang::constant(dtype_, 0));
      right.at(right_k * kPitch + column) = select(start + right_k < k_size_, b, 0);
    });
  }

  void store(Value row, Value column, Value sum) {
    lang::when((row < rows_) & (column < columns_), [&] {
      const ir::BodyEmitter::Scope scope(emitter_);
      emitter_.move_to(row_axis_, {row.id(), column.id()});
      emitter_.supply(contraction_, [sum] { return sum.id(); });
      for (Id id = 0; id < body_.size(); ++id) {
        if (body_[id].op == Op::kOutput) emitter_.store(id, ir::kNone);
      }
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

bool multiplies_matrices(const ir::Kernel& kernel) {
  const Id contraction = find(kernel.body, Op::kContract);
  const std::size_t kept = kernel.space.kept_rank;
  if (contraction == kernel.body.size() || kept < 2 || kernel.space.reduced_rank != 1) return false;
  const ir::PerInstruction<ir::Dependence> dependences = find_dependences(kernel);
  const std::array<Id, 4>& operands = kernel.body[contraction].operands;
  return !has_axis(dependences[operands[0]].axes, kept - 1) &&
         !has_axis(dependences[operands[1]].axes, kept - 2);
}

std::int64_t count_tiles(const ir::Space& space, std::span<const Bits> arguments) {
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < space.kept_rank; ++axis) {
    const std::int64_t extent = ir::Space::extent(arguments, axis);
    tiles *= axis + 2 < space.kept_rank ? extent : divide_up(extent, kTile);
  }
  return tiles;
}

ir::GpuStep schedule_in_tiles(const ir::Kernel& kernel, DType position_type) {
  ir::Program program{.instructions = {}, .tables = kernel.body.tables};
  const lang::Tracing tracing(program, position_type);
  TiledMatmul(kernel).trace();
  ir::verify(program, ir::Stage::kThreads);
  return {.program = ir::drop_unused(program)};
}

}  // namespace frit::gpu
