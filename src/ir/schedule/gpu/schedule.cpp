#include "ir/schedule/gpu/schedule.hpp"

#include "ir/passes/passes.hpp"

namespace frit::ir {

std::vector<GpuStep> schedule_for_gpu(const Kernel& kernel, const GpuMapping& mapping,
                                      const GpuTarget& target) {
  using Form = GpuMapping::Form;
  std::vector<GpuStep> steps =
      mapping.form == Form::kElements  ? std::vector{schedule_elements(kernel, mapping)}
      : mapping.form == Form::kInOrder ? std::vector{schedule_in_order(kernel, mapping)}
                                       : schedule_rows(kernel, mapping, target);
  for (GpuStep& step : steps) {
    step.program = drop_unused(step.program);
    verify(step.program, Stage::kThreads);
  }
  return steps;
}

}  // namespace frit::ir
