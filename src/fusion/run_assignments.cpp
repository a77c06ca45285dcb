// The executor's part in `x[slice] = value`. Whether the value reads what is being overwritten is
// known only at the launch, since offsets and shared buffers are in no plan key.

#include <algorithm>
#include <utility>

#include "fusion/describe.hpp"
#include "fusion/executor.hpp"

namespace frit::fusion {

std::int64_t Executor::moved_by(const Assignment& assignment) {
  return assignment.is_moving ? from_bits<std::int64_t>(slot(assignment.node).value[0]) : 0;
}

bool Executor::collides(const Assignment& assignment, const Slot& target) {
  return std::ranges::any_of(assignment.reads, [&](const Assignment::Read& read) {
    const bool is_base = read.node == assignment.base;
    const Slot& from = slot(read.node);
    if (!is_base && from.buffer.get() != target.buffer.get()) return false;
    const std::int64_t distance = is_base ? 0 : (from.data - target.data) / assignment.element_size;
    return assignment.collides(read, distance - moved_by(assignment));
  });
}

bool Executor::can_assign_in_place(const Step& step) {
  const Slot& base = slot(step.base);
  for (const Assignment& each : step.assignments) {
    if (&each == step.assignments.data()) {
      if (each.staged.empty() && collides(each, base)) return false;
      continue;
    }
    // The assignments before it would have changed such a slice.
    for (const Assignment::Read& read : each.reads) {
      if (read.node != each.base && slot(read.node).buffer.get() == base.buffer.get()) return false;
    }
  }
  return true;
}

void Executor::run_assignments(const Step& step, bool takes_base) {
  const Slot& target = slot(step.outputs[0].node);
  std::byte* const whole = target.data;
  const std::span<const BoundLaunch> writes = std::span(step.launches).subspan(step.copies);
  slot(step.assignments[0].node).data = whole;
  if (!takes_base) run_as_one(std::span(step.launches).first(step.copies), *step.device);
  const auto write_all = [&] {
    for (std::size_t i = 0; i < writes.size(); ++i) {
      const Assignment& each = step.assignments[i];
      const bool is_staged = (takes_base || i > 0) && collides(each, target);
      slot(each.node).data = whole + moved_by(each) * each.element_size;
      if (!is_staged) {
        submit(writes[i], *writes[i].kernel);
      } else {
        const runtime::Buffer scratch(step.device->allocator(),
                                      element_count(each.shape) * each.element_size);
        // The source may have memory of its own too, for a later step.
        std::byte* const own = std::exchange(slot(each.source).data, scratch.data());
        for (const BoundLaunch& launch : each.staged)
          submit(launch, *prepared(launch.kernel->key, *step.device));
        slot(each.source).data = own;
      }
      slot(each.node).data = whole;
      assigned_ = i + 1;
    }
  };
  runtime::as_launch(*step.device, [&] { return work_of(writes); }, write_all);
}

}  // namespace frit::fusion
