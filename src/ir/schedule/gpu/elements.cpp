// A kernel without reductions on a GPU. Each thread takes a few neighbours along the last axis, and
// moves them with one instruction per operand. Misaligned operands and the ends of rows are moved
// element by element, within the same kernel, so neither needs another build.

#include "ir/schedule/gpu/thread.hpp"
#include "ir/schedule/row_passes.hpp"

namespace frit::ir {
namespace {

class ElementScheduler : ThreadScheduler {
 public:
  ElementScheduler(const Kernel& kernel, const GpuMapping& mapping, Program& program)
      : ThreadScheduler(kernel, mapping, program),
        outputs_(split_into_passes(kernel)[0].outputs),
        arrays_(kernel.body, kNone) {}

  void run() {
    const Id task = emit_thread_in_grid(builder_);
    emit_if(builder_, is_below(task, argument(GpuArgument::kTasks)), [&] {
      move_to(task);
      if (width_ > 1) return compute_chunk();
      emitter_.store_all(outputs_);
    });
  }

 private:
  Id end() const { return emitter_.extent(space_.lane_axis); }

  void move_to(Id task) {
    std::vector<Id> extents = emitter_.extents(0, space_.lane_axis);
    const Id padded = builder_.add(end(), builder_.position(width_ - 1));
    extents.push_back(emit_split(builder_, padded, width_)[0]);
    std::vector<Id> index = emit_unravel(builder_, task, extents);
    first_ = index.back() = builder_.multiply(index.back(), builder_.position(width_));
    emitter_.move_to(0, index);
  }

  void compute_chunk() {
    emitter_.hoist(outputs_, axis_bit(space_.lane_axis));
    const std::vector<Id> inputs =
        emitter_.inputs_of(outputs_, [&](Id id) { return is_consecutive(id); });
    for (const std::vector<Id>& operands : {inputs, outputs_}) {
      for (const Id id : operands) arrays_[id] = array_for(id, width_);
    }
    move(Op::kLoadWide, GpuArgument::kWideLoads, inputs, [&](Id) {
      for (const Id id : inputs) store(arrays_[id], slot_, emitter_.value(id));
    });
    for (const Id id : inputs) emitter_.supply(id, [this, id] { return load(arrays_[id], slot_); });
    for_each_element([&](Id) {
      for (const Id id : outputs_) store(arrays_[id], slot_, emitter_.value(body_[id].operands[0]));
    });
    move(Op::kStoreWide, GpuArgument::kWideStores, outputs_, [&](Id element) {
      emit_if(builder_, is_below(element, end()), [&] {
        for (const Id id : outputs_) write(id, load(arrays_[id], slot_));
      });
    });
  }

  /// Calls `body` with each element's index. Past the row's end, the last element is read again.
  void for_each_element(const std::function<void(Id)>& body) {
    emit_repeat(builder_, width_, [&](Id slot) {
      const BodyEmitter::Scope scope(emitter_);
      slot_ = slot;
      const Id element = builder_.add(first_, slot);
      emitter_.move_to(space_.lane_axis, {emit_clamp(builder_, element, end())});
      body(element);
    });
  }

  /// Moves the operands' chunks with the `wide` instruction where it can, and else by `narrow`.
  void move(Op wide, GpuArgument is_aligned, const std::vector<Id>& operands,
            const std::function<void(Id)>& narrow) {
    if (operands.empty()) return;
    const Id is_whole =
        builder_.emit(Op::kLessEqual, {builder_.add(first_, builder_.position(width_)), end()});
    const Id is_wide = both(is_whole, argument(is_aligned, bool_));
    emit_if(builder_, is_wide, [&] {
      for (const Id id : operands)
        builder_.emit(wide, {emitter_.buffer_of(id), emitter_.position_of(id), arrays_[id]});
    });
    emit_if(builder_, builder_.emit(Op::kNot, {is_wide}), [&] { for_each_element(narrow); });
  }

  int width_ = mapping_.width;
  std::vector<Id> outputs_;

  // Values in the scheduled program.
  PerInstruction<Id> arrays_;
  Id first_ = kNone, slot_ = kNone;
};

}  // namespace

GpuStep schedule_elements(const Kernel& kernel, const GpuMapping& mapping) {
  GpuStep step{.per_group = kGroupSize};
  ElementScheduler(kernel, mapping, step.program).run();
  return step;
}

}  // namespace frit::ir
