#include "frit/kernel/threads.hpp"

#include <bit>

#include "frit/kernel/control.hpp"
#include "kernel/grid_query.hpp"

namespace frit::kernel {
namespace {

using ir::Op;
using Word = lang::Value;

static_assert(kMaxGroupSize == ir::kGroupSize && kMaxGroupBytes == ir::kLeastSharedBytes);

using Combine = Tensor (*)(const Operand&, const Operand&);

/// The fold of `ir::Op::kReduce`, over the threads' numbers.
ir::Id fold_over_group(const GridQuery& query, ir::Id value, Combine combine) {
  Trace& trace = query.trace;
  const DType dtype = trace.builder().type(value);
  const std::int64_t size = element_count(query.workgroup());
  const lang::Array scratch = query.scratch(dtype);
  const Word thread = query.thread();
  const auto load = [&](Word position) { return trace.value_of({scratch[position].id()}, dtype); };
  scratch.at(thread) = Word::of(value);
  barrier();
  for (std::int64_t left = size, half = 0; left > 1; left = half) {
    half = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(left)) / 2);
    lang::when(thread < left - half, [&] {
      const Tensor own = load(thread);
      scratch.at(thread) = Word::of(trace.ids_of(combine(own, load(thread + half)))[0]);
    });
    barrier();
  }
  const ir::Id result = scratch[0].id();
  barrier();
  return result;
}

Value reduce_over_group(std::string_view what, const Value& x, Combine combine) {
  const GridQuery query(what);
  Ids results;
  for (const ir::Id id : query.trace.ids_of(x))
    results.push_back(fold_over_group(query, id, combine));
  return astype(query.trace.value_of(results, widened(x.dtype()), x.shape()), x.dtype());
}

/// The number of elements in a new array, which must be fit for a kernel.
std::int64_t checked_count(const GridQuery& query, const Shape& shape, DType dtype) {
  check_shape(query.trace.name, shape);
  if (element_count(shape) == 0)
    query.trace.reject<ValueError>("{} needs elements, and the shape {} has none.", query.what,
                                   shape);
  if (is_complex(dtype)) query.trace.reject<TypeError>("{} is real, not {}.", query.what, dtype);
  return element_count(shape);
}

Array make_array(Trace& trace, TracedArray::Kind kind, const std::string& name, const Shape& shape,
                 DType dtype, lang::Array elements) {
  Ids extents;
  for (const std::int64_t extent : shape) extents.push_back(trace.builder().position(extent));
  return Array(std::make_shared<TracedArray>(
      TracedArray{kind, name, dtype, elements, extents, trace.block().serial}));
}

}  // namespace

Value global_index(std::int64_t axis) {
  const GridQuery query("global_index");
  return query.trace.value_of({query.grid.indices[query.axis_of(axis)]}, int64);
}

Value grid_size(std::int64_t axis) {
  const GridQuery query("grid_size");
  return query.trace.weak_value_of(query.leaf(Op::kArgument, query.axis_of(axis)).id());
}

Value local_index(std::int64_t axis) {
  const GridQuery query("local_index");
  query.workgroup();
  return query.trace.value_of({query.local_index(query.axis_of(axis)).id()}, int64);
}

Value group_index(std::int64_t axis) {
  const GridQuery query("group_index");
  query.workgroup();
  return query.trace.value_of({query.leaf(Op::kGroupIndex, query.axis_of(axis)).id()}, int64);
}

Value group_count(std::int64_t axis) {
  const GridQuery query("group_count");
  const std::int64_t size = query.workgroup()[query.axis_of(axis)];
  return query.trace.weak_value_of(
      ((query.leaf(Op::kArgument, query.axis_of(axis)) + (size - 1)) / size).id());
}

std::int64_t group_size(std::int64_t axis) {
  const GridQuery query("group_size");
  return query.workgroup()[query.axis_of(axis)];
}

Array private_array(const Shape& shape, DType dtype) {
  const GridQuery query("private_array");
  const std::int64_t count = checked_count(query, shape, dtype);
  query.grid.private_bytes += count * element_bytes(dtype);
  if (query.grid.private_bytes > kMaxPrivateBytes) {
    query.trace.reject<ValueError>(
        "it needs {} bytes of private arrays, and the limit on every device is {}. Use an output "
        "with a row for each thread.",
        query.grid.private_bytes, kMaxPrivateBytes);
  }
  const lang::Array elements = lang::private_array(static_cast<int>(count), stored_as(dtype));
  lang::loop(0, count, 1, [&](Word i) { elements.at(i) = 0; });
  return make_array(query.trace, TracedArray::Kind::kPrivate,
                    fmt::format("private array {}", query.grid.private_arrays++), shape, dtype,
                    elements);
}

Array shared_array(const Shape& shape, DType dtype) {
  const GridQuery query("shared_array");
  const auto size = static_cast<int>(element_count(query.workgroup()));
  const std::int64_t count = checked_count(query, shape, dtype);
  if (query.trace.blocks().size() > 1)
    query.trace.reject<ValueError>("a shared array must be declared outside branches and loops.");
  query.reserve(count, dtype);
  const lang::Array elements = lang::shared_array(static_cast<int>(count), stored_as(dtype));
  const Word thread = query.thread();
  lang::loop(0, count, size, [&](Word first) {
    const Word position = first + thread;
    elements.at(position, count % size == 0 ? std::nullopt : std::optional(position < count)) = 0;
  });
  barrier();
  return make_array(query.trace, TracedArray::Kind::kShared,
                    fmt::format("shared array {}", query.grid.shared_arrays++), shape, dtype,
                    elements);
}

void barrier() {
  const GridQuery query("barrier");
  query.workgroup();
  query.trace.builder().emit(Op::kBarrier);
  query.note_meeting();
}

Value group_sum(const Value& x) { return reduce_over_group("group_sum", x, add); }
Value group_min(const Value& x) { return reduce_over_group("group_min", x, minimum); }
Value group_max(const Value& x) { return reduce_over_group("group_max", x, maximum); }

}  // namespace frit::kernel
