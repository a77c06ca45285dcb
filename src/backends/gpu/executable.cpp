// Runs a kernel on a GPU. It is scheduled and built when a launch first needs that.

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "backends/gpu/dispatch.hpp"
#include "backends/gpu/exact_division.hpp"
#include "backends/gpu/tiled_matmul.hpp"
#include "base/borrowed.hpp"
#include "ir/passes/passes.hpp"
#include "runtime/buffer.hpp"

namespace frit::gpu {
namespace {

using ir::GpuArgument;

struct SizedDispatch {
  Dispatch dispatch;
  GpuArgument count;
  int per_group;
};

ir::Kernel lower_for(const Device& device, const ir::Kernel& kernel) {
  const bool has_float64 =
      std::ranges::count(kernel.body.instructions, float64, &ir::Instruction::type) > 0;
  internal_check(device.has_float64 || !has_float64, "a kernel needs float64, unlike its tensors");
  ir::Program body = ir::lower_float_extrema(kernel.body);
  if (!device.abilities.exact_division && !kernel.has_loops()) body = with_exact_division(body);
  return {kernel.space, ir::simplify(body)};
}

class GpuExecutable final : public runtime::Executable {
 public:
  GpuExecutable(const ir::Kernel& kernel, Device& device)
      : device_(device),
        kernel_(lower_for(device, kernel)),
        target_{!device.dialect.exchange.empty(), device.abilities.shared_bytes},
        mapper_(kernel_, target_),
        in_tiles_(multiplies_matrices(kernel_)) {}

  // The device runs work in order, so `block_results` can be freed once its users are queued.
  void launch(std::span<const Bits> given) override {
    const Borrowed<std::vector<Bits>, GpuExecutable> words;
    std::vector<Bits>& arguments = *words;
    arguments.assign(given.begin(), given.end());
    const ir::GpuMapping mapping = mapper_.choose(arguments);
    Bits& tasks = arguments[number(GpuArgument::kTasks)];
    if (in_tiles_) tasks = to_bits(count_tiles(kernel_.space, given));
    const std::vector<SizedDispatch>& steps = steps_for(mapping);
    for (const SizedDispatch& step : steps) check_grid(device_, groups_for(step, arguments));

    std::optional<runtime::Buffer> block_results;
    if (mapping.form == ir::GpuMapping::Form::kStepped) {
      block_results.emplace(device_.allocator(), tasks * mapper_.reductions() * sizeof(Bits));
      arguments[number(GpuArgument::kBlockResults)] = to_bits(block_results->data());
    }
    for (const SizedDispatch& step : steps)
      step.dispatch.launch(arguments, groups_for(step, arguments));
  }

 private:
  std::size_t number(GpuArgument argument) const {
    return argument_number(kernel_.space, argument);
  }

  std::int64_t groups_for(const SizedDispatch& step, const std::vector<Bits>& arguments) const {
    return divide_up(from_bits<std::int64_t>(arguments[number(step.count)]), step.per_group);
  }

  const std::vector<SizedDispatch>& steps_for(const ir::GpuMapping& mapping) {
    const std::lock_guard lock(mutex_);
    if (const auto found = built_.find(mapping); found != built_.end()) return found->second;
    std::vector<SizedDispatch> steps;
    for (const ir::GpuStep& step :
         in_tiles_ ? std::vector{schedule_in_tiles(kernel_, mapping.position_type)}
                   : schedule_for_gpu(kernel_, mapping, target_))
      steps.push_back(build(step));
    return built_[mapping] = std::move(steps);
  }

  // Invoked programs are inlined by the schedule, so their divisions can only be rewritten now.
  SizedDispatch build(const ir::GpuStep& step) const {
    const bool is_inexact = !device_.abilities.exact_division && kernel_.has_loops();
    return {Dispatch(device_, is_inexact ? with_exact_division(step.program) : step.program,
                     number(GpuArgument::kCount), ir::kGroupSize),
            step.count, step.per_group};
  }

  Device& device_;
  ir::Kernel kernel_;
  ir::GpuTarget target_;
  ir::GpuMapper mapper_;
  bool in_tiles_;
  std::mutex mutex_;
  std::map<ir::GpuMapping, std::vector<SizedDispatch>> built_;
};

}  // namespace

std::shared_ptr<runtime::Executable> Device::prepare(const ir::Kernel& kernel) {
  return std::make_shared<GpuExecutable>(kernel, *this);
}

}  // namespace frit::gpu
