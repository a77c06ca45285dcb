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

bool Executor::reads_slice_of(const Assignment& assignment, const runtime::Buffer& memory) {
  return std::ranges::any_of(assignment.reads, [&](const Assignment::Read& read) {
    return read.node != assignment.base && slot(read.node).buffer.get() == &memory;
  });
}

bool Executor::can_assign_in_place(const Step& step) {
  if (step.assignments.empty()) return true;
  const Slot& base = slot(step.base);
  const Assignment& first = step.assignments[0];
  // The assignments before a later one would have changed its slice.
  return !(first.staged.empty() && collides(first, base)) &&
         std::none_of(step.assignments.begin() + 1, step.assignments.end(),
                      [&](const Assignment& each) { return reads_slice_of(each, *base.buffer); });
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
        internal_check(!each.staged.empty(), "an assignment would overwrite what it reads");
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
