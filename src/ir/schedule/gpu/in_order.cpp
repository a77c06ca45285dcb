// A scan or a scatter on a GPU. One thread runs a row's points sequentially, so there are no
// atomics and the bits are the CPU's. A scatter's order matters only among writes to one position,
// so several threads may walk a row if each position belongs to just one of them.

#include "ir/core/threads.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/gpu/schedule.hpp"
#include "ir/schedule/loops.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

/// Distances are multiples of a stride, so they are hashed: the high bits of a product with 2^32
/// over the golden ratio spread any such sequence evenly.
Id emit_share_of(Builder& builder, Id distance, Id shares) {
  const auto number = [&](std::uint32_t value) { return builder.constant(uint32, value); };
  const Id hash = builder.emit(Op::kMultiply,
                               {builder.emit(Op::kCast, uint32, {distance}), number(0x9e3779b9)});
  const Id fraction = builder.emit(Op::kShiftRight, {hash, number(16)});
  const Id scaled =
      builder.emit(Op::kMultiply, {fraction, builder.emit(Op::kCast, uint32, {shares})});
  return builder.emit(Op::kCast, builder.position_type(),
                      {builder.emit(Op::kShiftRight, {scaled, number(16)})});
}

}  // namespace

GpuStep schedule_in_order(const Kernel& kernel, const GpuMapping& mapping) {
  GpuStep step{.program = {.instructions = {}, .tables = kernel.body.tables},
               .per_group = kGroupSize};
  Builder builder(step.program, mapping.position_type);
  BodyEmitter emitter(kernel, builder);
  const auto argument = [&](GpuArgument which) {
    return builder.emit(Op::kArgument, mapping.position_type, {},
                        argument_number(kernel.space, which));
  };
  const std::vector<Id> outputs = split_into_passes(kernel)[0].outputs;
  const auto store_all = [&] { emitter.store_all(outputs); };
  const Id task = emit_thread_in_grid(builder);
  emit_if(builder, builder.emit(Op::kLess, {task, argument(GpuArgument::kTasks)}), [&] {
    std::vector<Id> extents = emitter.extents(0, kernel.space.kept_rank);
    extents.insert(extents.begin(), argument(GpuArgument::kBlocks));
    const std::vector<Id> index = emit_unravel(builder, task, extents);
    emitter.move_to(0, {index.begin() + 1, index.end()});
    emitter.hoist(outputs, ~kernel.space.kept_axes());
    emitter.for_each_in_order([&] {
      const Instruction& output = kernel.body[outputs[0]];
      if (output.op != Op::kScatter) return store_all();
      const Id share = emit_share_of(builder, emitter.value(output.operands[1]), extents[0]);
      emit_if(builder, builder.emit(Op::kEqual, {share, index[0]}), store_all);
    });
  });
  return step;
}

}  // namespace frit::ir
