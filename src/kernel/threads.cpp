#include "frit/kernel/threads.hpp"

#include <bit>

#include "frit/kernel/control.hpp"
#include "ir/core/threads.hpp"
#include "ir/schedule/loops.hpp"
#include "kernel/storage.hpp"

namespace frit::kernel {
namespace {

using ir::Op;
using Word = lang::Value;

static_assert(kMaxGroupSize == ir::kGroupSize && kMaxGroupBytes == ir::kLeastSharedBytes);

/// The running trace, for a function that asks about the grid.
struct Asking {
  explicit Asking(std::string_view own_what)
      : what(own_what), trace(Trace::current(what)), grid(trace.grid(what)) {}

  const Shape& workgroup() const {
    if (!grid.workgroup.empty()) return grid.workgroup;
    trace.reject<ValueError>("{} needs workgroups. Give the kernel the option `workgroup`.", what);
  }

  std::size_t axis_of(std::int64_t axis) const {
    const auto rank = static_cast<std::int64_t>(grid.rank);
    if (axis >= -rank && axis < rank)
      return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
    trace.reject<ValueError>("{} asks for axis {}, but the grid has {} axes.", what, axis, rank);
  }

  Word leaf(Op op, std::size_t axis) const {
    return Word::of(trace.builder().emit(op, int64, {}, axis));
  }

  Word local_index(std::size_t axis) const {
    return Word::of(grid.indices[axis]) - leaf(Op::kGroupIndex, axis) * workgroup()[axis];
  }

  /// The thread's number in its workgroup.
  Word thread() const {
    Word number = local_index(0);
    for (std::size_t axis = 1; axis < grid.rank; ++axis)
      number = number * workgroup()[axis] + local_index(axis);
    return number;
  }

  void reserve(std::int64_t count, DType dtype) const {
    constexpr auto kAlignment = static_cast<std::int64_t>(ir::kWideBytes);
    grid.shared_bytes +=
        divide_up(count * static_cast<std::int64_t>(size_of(dtype)), kAlignment) * kAlignment;
    if (grid.shared_bytes <= kMaxGroupBytes) return;
    trace.reject<ValueError>(
        "it needs {} bytes of workgroup memory, and the limit on every device is {}. Use smaller "
        "tiles.",
        grid.shared_bytes, kMaxGroupBytes);
  }

  std::string_view what;
  Trace& trace;
  Grid& grid;
};

using Combine = Tensor (*)(const Operand&, const Operand&);

/// The fold of `ir::Op::kReduce`, over the threads' numbers.
ir::Id fold_over_group(const Asking& asking, ir::Id value, Combine combine) {
  Trace& trace = asking.trace;
  const DType dtype = trace.builder().type(value);
  const std::int64_t size = element_count(asking.workgroup());
  if (asking.grid.scratch_in_use.insert(dtype).second) asking.reserve(size, dtype);
  const ir::Id scratch = asking.grid.scratch.at(dtype);
  const Word thread = asking.thread();
  const auto load = [&](Word position) {
    return trace.builder().emit(Op::kLoad, {scratch, position.id_as(int64)});
  };
  trace.builder().emit(Op::kStore, {scratch, thread.id(), value});
  barrier();
  for (std::int64_t left = size, half = 0; left > 1; left = half) {
    half = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(left)) / 2);
    emit_if(trace.builder(), (thread < left - half).id(), [&] {
      const Tensor own = trace.value_of({load(thread)}, dtype);
      const ir::Id both =
          trace.ids_of(combine(own, trace.value_of({load(thread + half)}, dtype)))[0];
      trace.builder().emit(Op::kStore, {scratch, thread.id(), both});
    });
    barrier();
  }
  const ir::Id result = load(0);
  barrier();
  return result;
}

Value reduce_over_group(std::string_view what, const Value& x, Combine combine) {
  const Asking asking(what);
  Ids results;
  for (const ir::Id id : asking.trace.ids_of(x))
    results.push_back(fold_over_group(asking, id, combine));
  return astype(asking.trace.value_of(results, widened(x.dtype()), x.shape()), x.dtype());
}

}  // namespace

Value global_index(std::int64_t axis) {
  const Asking asking("global_index");
  return asking.trace.value_of({asking.grid.indices[asking.axis_of(axis)]}, int64);
}

Value grid_size(std::int64_t axis) {
  const Asking asking("grid_size");
  return asking.trace.weak_value_of(asking.leaf(Op::kArgument, asking.axis_of(axis)).id());
}

Value local_index(std::int64_t axis) {
  const Asking asking("local_index");
  asking.workgroup();
  return asking.trace.value_of({asking.local_index(asking.axis_of(axis)).id()}, int64);
}

Value group_index(std::int64_t axis) {
  const Asking asking("group_index");
  asking.workgroup();
  return asking.trace.value_of({asking.leaf(Op::kGroupIndex, asking.axis_of(axis)).id()}, int64);
}

Value group_count(std::int64_t axis) {
  const Asking asking("group_count");
  const std::int64_t size = asking.workgroup()[asking.axis_of(axis)];
  return asking.trace.weak_value_of(
      ((asking.leaf(Op::kArgument, asking.axis_of(axis)) + (size - 1)) / size).id());
}

std::int64_t group_size(std::int64_t axis) {
  const Asking asking("group_size");
  return asking.workgroup()[asking.axis_of(axis)];
}

Array shared_array(const Shape& shape, DType dtype) {
  const Asking asking("shared_array");
  Trace& trace = asking.trace;
  const std::int64_t size = element_count(asking.workgroup());
  check_shape(trace.name, shape);
  const std::int64_t count = element_count(shape);
  if (count == 0)
    trace.reject<ValueError>("a shared array needs elements, and the shape {} has none.", shape);
  if (is_complex(dtype)) trace.reject<TypeError>("a shared array is real, not {}.", dtype);
  if (trace.blocks().size() > 1)
    trace.reject<ValueError>("a shared array must be declared outside branches and loops.");
  asking.reserve(count, dtype);
  ir::Builder& builder = trace.builder();
  const ir::Id memory =
      ir::emit_array(builder, Op::kSharedArray, stored_as(dtype), static_cast<int>(count));
  const Word thread = asking.thread();
  emit_for(builder, builder.position(0), builder.position(count), size, [&](ir::Id first) {
    const Word position = Word::of(first) + thread;
    const ir::Id is_inside =
        count % size == 0 ? builder.constant(bool_, true) : (position < count).id();
    builder.emit(Op::kStoreIf,
                 {memory, position.id(), is_inside, builder.constant(stored_as(dtype), 0)});
  });
  barrier();
  Ids extents;
  for (const std::int64_t extent : shape) extents.push_back(builder.position(extent));
  return Array(std::make_shared<Storage>(
      Storage{Storage::Kind::kShared, fmt::format("shared array {}", asking.grid.shared_arrays++),
              dtype, memory, extents, trace.block().serial}));
}

void barrier() {
  const Asking asking("barrier");
  asking.workgroup();
  asking.trace.builder().emit(Op::kBarrier);
  for (Block& block : asking.trace.blocks()) block.has_barrier = true;
}

Value group_sum(const Value& x) { return reduce_over_group("group_sum", x, add); }
Value group_min(const Value& x) { return reduce_over_group("group_min", x, minimum); }
Value group_max(const Value& x) { return reduce_over_group("group_max", x, maximum); }

}  // namespace frit::kernel
