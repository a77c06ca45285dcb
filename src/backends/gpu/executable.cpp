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
        is_matmul_(kernel_.body.contains(ir::Op::kContract)) {}

  // The device runs work in order, so working memory can be freed once its users are queued.
  void launch(std::span<const Bits> given) override {
    const Borrowed<std::vector<Bits>, GpuExecutable> words;
    std::vector<Bits>& arguments = *words;
    arguments.assign(given.begin(), given.end());
    const ir::GpuMapping mapping = mapper_.choose(arguments);
    if (is_matmul_)
      arguments[number(GpuArgument::kTasks)] = to_bits(count_matmul_workgroups(kernel_, given));
    const std::vector<SizedDispatch>& steps = steps_for(mapping);
    for (const SizedDispatch& step : steps) check_grid(device_, groups_for(step, arguments));
    if (mapping.form == ir::GpuMapping::Form::kSorted) return scatter_sorted(steps, arguments);

    std::optional<runtime::Buffer> block_results;
    if (mapping.form == ir::GpuMapping::Form::kStepped) {
      const std::int64_t count = count_of(GpuArgument::kRows, arguments) *
                                 count_of(GpuArgument::kBlocks, arguments) * mapper_.reductions();
      block_results.emplace(device_.allocator(), count * sizeof(Bits));
      arguments[number(GpuArgument::kBlockResults)] = to_bits(block_results->data());
    }
    for (const SizedDispatch& step : steps) run(step, arguments);
  }

  std::function<void()> compilation_for(std::span<const Bits> given) override {
    if (!device_.abilities.builds_in_parallel) return {};
    std::vector<Bits> arguments(given.begin(), given.end());
    const ir::GpuMapping mapping = mapper_.choose(arguments);
    const std::lock_guard lock(mutex_);
    if (!variants_.try_emplace(mapping).second) return {};
    return [this, mapping] { steps_for(mapping); };
  }

 private:
  struct Variant {
    std::mutex mutex;
    /// Empty until it is built.
    std::vector<SizedDispatch> steps;
  };

  std::size_t number(GpuArgument argument) const {
    return argument_number(kernel_.space, argument);
  }

  std::int64_t count_of(GpuArgument argument, const std::vector<Bits>& arguments) const {
    return from_bits<std::int64_t>(arguments[number(argument)]);
  }

  std::int64_t groups_for(const SizedDispatch& step, const std::vector<Bits>& arguments) const {
    return divide_up(count_of(step.count, arguments), step.per_group);
  }

  void run(const SizedDispatch& step, const std::vector<Bits>& arguments) const {
    step.dispatch.launch(arguments, groups_for(step, arguments));
  }

  void scatter_sorted(const std::vector<SizedDispatch>& steps, std::vector<Bits>& arguments) const {
    const std::int64_t count = count_of(GpuArgument::kKeyCount, arguments);
    const std::int64_t length = count_of(GpuArgument::kLength, arguments);
    const runtime::Buffer keys(device_.allocator(), count * element_bytes(uint32));
    const runtime::Buffer sorted_keys(device_.allocator(), keys.bytes());
    const runtime::Buffer order(device_.allocator(), count * element_bytes(int64));
    arguments[number(GpuArgument::kKeys)] = to_bits(keys.data());
    run(steps[0], arguments);
    device_.sorter.sort({uint32, count / length, length, length},
                        static_cast<int>(count_of(GpuArgument::kKeyBits, arguments)),
                        {keys.data(), order.data(), sorted_keys.data()});
    arguments[number(GpuArgument::kKeys)] = to_bits(sorted_keys.data());
    arguments[number(GpuArgument::kOrder)] = to_bits(order.data());
    run(steps[1], arguments);
  }

  Variant& variant_for(const ir::GpuMapping& mapping) {
    const std::lock_guard lock(mutex_);
    return variants_[mapping];
  }

  const std::vector<SizedDispatch>& steps_for(const ir::GpuMapping& mapping) {
    Variant& variant = variant_for(mapping);
    const std::lock_guard lock(variant.mutex);
    if (!variant.steps.empty()) return variant.steps;
    std::vector<SizedDispatch> steps;
    for (const ir::GpuStep& step :
         is_matmul_ ? std::vector{schedule_matmul(kernel_, mapping.position_type)}
                    : schedule_for_gpu(kernel_, mapping, target_))
      steps.push_back(build(step));
    return variant.steps = std::move(steps);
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
  bool is_matmul_;
  std::mutex mutex_;
  std::map<ir::GpuMapping, Variant> variants_;
};

}  // namespace

std::shared_ptr<runtime::Executable> Device::prepare(const ir::Kernel& kernel) {
  return std::make_shared<GpuExecutable>(kernel, *this);
}

}  // namespace frit::gpu
