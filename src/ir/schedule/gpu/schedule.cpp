#include "ir/schedule/gpu/schedule.hpp"

#include "ir/passes/passes.hpp"

namespace frit::ir {
namespace {

std::vector<GpuStep> schedule_form(const Kernel& kernel, const GpuMapping& mapping,
                                   const GpuTarget& target) {
  using enum GpuMapping::Form;
  switch (mapping.form) {
    case kElements: return {schedule_elements(kernel, mapping)};
    case kTiled: return {schedule_tiles(kernel, mapping)};
    case kInOrder: return {schedule_in_order(kernel, mapping)};
    case kSorted: return schedule_sorted_scatter(kernel, mapping);
    case kAtomic: return {schedule_atomic_scatter(kernel, mapping)};
    default: return schedule_rows(kernel, mapping, target);
  }
}

}  // namespace

std::vector<GpuStep> schedule_for_gpu(const Kernel& kernel, const GpuMapping& mapping,
                                      const GpuTarget& target) {
  std::vector<GpuStep> steps = schedule_form(kernel, mapping, target);
  for (GpuStep& step : steps) {
    step.program = drop_unused(step.program);
    verify(step.program, Stage::kThreads);
  }
  return steps;
}

}  // namespace frit::ir
