// A kernel without reductions that reads a transposed input. A workgroup takes a square tile. Its
// threads load that input along its consecutive axis, and then take it from workgroup memory as
// they go along the lanes.

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

class TileScheduler : ThreadScheduler {
 public:
  TileScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program),
        outputs_(split_into_passes(kernel)[0].outputs),
        arrays_(kernel.body, kNone) {}

  void run() {
    move_to_tile();
    stage_transposed_inputs();
    // All loads come before the first store, which might otherwise change what they read.
    for (const Id id : outputs_) arrays_[id] = array_for(id, mapping_.chunk);
    for_each_point(false, [&](Id slot, Id) {
      for (const Id id : outputs_) store(arrays_[id], slot, emitter_.value(body_[id].operands[0]));
    });
    for_each_point(false, [&](Id slot, Id is_inside) {
      emit_if(builder_, is_inside, [&] {
        for (const Id id : outputs_) write(id, load(arrays_[id], slot));
      });
    });
  }

 private:
  void move_to_tile() {
    std::vector<Id> extents = emitter_.extents(0, space_.rank());
    for (const std::size_t axis : axes_) {
      const Id padded = builder_.add(extents[axis], builder_.position(side_ - 1));
      extents[axis] = emit_split(builder_, padded, side_)[0];
    }
    corner_ = emit_unravel(builder_, builder_.emit(Op::kGroup), extents);
    for (const std::size_t axis : axes_)
      corner_[axis] = builder_.multiply(corner_[axis], builder_.position(side_));
    emitter_.move_to(0, corner_);
  }

  void stage_transposed_inputs() {
    const std::vector<Id> inputs = emitter_.inputs_of(outputs_, [&](Id id) {
      const std::uint64_t operand = body_[id].immediate;
      return operand < 64 && (mapping_.transposed >> operand & 1) != 0;
    });
    for (const Id id : inputs)
      arrays_[id] = emit_array(builder_, Op::kSharedArray, body_[id].type, side_ * pitch_);
    for_each_point(true, [&](Id, Id) {
      for (const Id id : inputs) store(arrays_[id], in_tile_, emitter_.value(id));
    });
    builder_.emit(Op::kBarrier);
    for (const Id id : inputs)
      emitter_.supply(id, [this, id] { return load(arrays_[id], in_tile_); });
  }

  /// Calls `body` with the number of each of this thread's points, and whether that lies within the
  /// space. If not, the index is the nearest one that does.
  void for_each_point(bool transposed, const std::function<void(Id, Id)>& body) {
    const std::array<Id, 2> own = emit_split(builder_, builder_.emit(Op::kThread), side_);
    emit_repeat(builder_, mapping_.chunk, [&](Id slot) {
      const BodyEmitter::Scope scope(emitter_);
      std::array offsets{ahead(own[0], slot, kGroupSize / side_), own[1]};
      if (transposed) std::swap(offsets[0], offsets[1]);
      in_tile_ = ahead(offsets[1], offsets[0], pitch_);
      std::array<Id, 2> is_inside{};
      for (std::size_t i = 0; i < 2; ++i) {
        const Id index = builder_.add(corner_[axes_[i]], offsets[i]);
        const Id extent = emitter_.extent(axes_[i]);
        is_inside[i] = is_below(index, extent);
        emitter_.move_to(axes_[i], {emit_clamp(builder_, index, extent)});
      }
      body(slot, both(is_inside[0], is_inside[1]));
    });
  }

  std::array<std::size_t, 2> axes_{mapping_.tiled_axis, space_.lane_axis};
  int side_ = mapping_.team;
  /// The padding spreads a column of the tile over the banks of workgroup memory.
  int pitch_ = side_ + 1;
  std::vector<Id> outputs_;

  // Values in the scheduled program.
  PerInstruction<Id> arrays_;
  std::vector<Id> corner_;
  Id in_tile_ = kNone;
};

}  // namespace

GpuStep schedule_tiles(const Kernel& kernel, const GpuMapping& mapping) {
  GpuStep step;
  TileScheduler(kernel, mapping, step.program).run();
  return step;
}

}  // namespace frit::ir
