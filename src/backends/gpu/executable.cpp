// Runs a kernel on a GPU. It is scheduled and built when a launch first needs that.

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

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
        target_{!device.dialect.exchange.empty(), device.abilities.shared_bytes,
                device.abilities.atomic_bytes},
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
    const std::vector<SizedDispatch>& steps = steps_for({mapping, 1});
    for (const SizedDispatch& step : steps) check_grid(device_, groups_for(step, arguments));
    if (mapping.form == ir::GpuMapping::Form::kSorted) return scatter_sorted(steps, arguments);
    const Ref<runtime::Buffer> block_results = give_block_results(mapping, arguments);
    for (const SizedDispatch& step : steps) run(step, arguments);
  }

  void launch_batch(std::span<const Bits> given, std::size_t count) override {
    for (auto& [mapping, members] : by_mapping(given, count)) {
      std::vector<Ref<runtime::Buffer>> block_results;
      for (std::vector<Bits>& arguments : members)
        block_results.push_back(give_block_results(mapping, arguments));
      for (const SizedDispatch& step : steps_for({mapping, room_for(members.size())})) {
        std::vector<Dispatch::Launch> launches;
        for (const std::vector<Bits>& arguments : members) {
          launches.push_back({arguments, groups_for(step, arguments)});
          check_grid(device_, launches.back().groups);
        }
        step.dispatch.launch(launches);
      }
    }
  }

  std::vector<std::function<void()>> compilations_for(std::span<const Bits> given,
                                                      std::size_t count) override {
    std::vector<std::function<void()>> work;
    if (!device_.abilities.builds_in_parallel) return work;
    const std::lock_guard lock(mutex_);
    for (const auto& [mapping, members] : by_mapping(given, count)) {
      const VariantKey key{mapping, room_for(members.size())};
      if (variants_.try_emplace(key).second) work.emplace_back([this, key] { steps_for(key); });
    }
    return work;
  }

 private:
  /// A mapping, and the most launches that one dispatch is to make.
  using VariantKey = std::pair<ir::GpuMapping, std::size_t>;

  struct Variant {
    std::mutex mutex;
    /// Empty until it is built.
    std::vector<SizedDispatch> steps;
  };

  /// Each size is another build, and the driver copies even the parameters that are not used.
  static std::size_t room_for(std::size_t launches) {
    constexpr std::size_t kFew = 4, kMany = 64;
    return launches == 1 ? 1 : launches <= kFew ? kFew : kMany;
  }

  /// The whole arguments of a batch's launches.
  std::map<ir::GpuMapping, std::vector<std::vector<Bits>>> by_mapping(std::span<const Bits> given,
                                                                      std::size_t count) const {
    std::map<ir::GpuMapping, std::vector<std::vector<Bits>>> found;
    const std::size_t each = given.size() / count;
    for (; !given.empty(); given = given.subspan(each)) {
      std::vector<Bits> arguments;
      arguments.reserve(number(GpuArgument::kCount));
      arguments.assign(given.data(), given.data() + each);
      const ir::GpuMapping mapping = mapper_.choose(arguments);
      found[mapping].push_back(std::move(arguments));
    }
    return found;
  }

  Ref<runtime::Buffer> give_block_results(const ir::GpuMapping& mapping,
                                          std::vector<Bits>& arguments) const {
    if (mapping.form != ir::GpuMapping::Form::kStepped) return {};
    const std::int64_t count = count_of(GpuArgument::kRows, arguments) *
                               count_of(GpuArgument::kBlocks, arguments) * mapper_.reductions();
    auto buffer = Ref<runtime::Buffer>::make(device_.allocator(), count * sizeof(Bits));
    arguments[number(GpuArgument::kBlockResults)] = to_bits(buffer->data());
    return buffer;
  }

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

  Variant& variant_for(const VariantKey& key) {
    const std::lock_guard lock(mutex_);
    return variants_[key];
  }

  const std::vector<SizedDispatch>& steps_for(const VariantKey& key) {
    Variant& variant = variant_for(key);
    const std::lock_guard lock(variant.mutex);
    if (!variant.steps.empty()) return variant.steps;
    const auto& [mapping, batch] = key;
    std::vector<SizedDispatch> steps;
    for (const ir::GpuStep& step :
         is_matmul_ ? std::vector{schedule_matmul(kernel_, mapping.position_type)}
                    : schedule_for_gpu(kernel_, mapping, target_))
      steps.push_back({build(step, batch), step.count, step.per_group});
    return variant.steps = std::move(steps);
  }

  // Invoked programs are inlined by the schedule, so their divisions can only be rewritten now.
  Dispatch build(const ir::GpuStep& step, std::size_t batch) const {
    const bool is_inexact = !device_.abilities.exact_division && kernel_.has_loops();
    return {device_,
            is_inexact ? with_exact_division(step.program) : step.program,
            number(GpuArgument::kCount),
            {.resident = step.resident, .batch = static_cast<int>(batch)}};
  }

  Device& device_;
  ir::Kernel kernel_;
  ir::GpuTarget target_;
  ir::GpuMapper mapper_;
  bool is_matmul_;
  std::mutex mutex_;
  std::map<VariantKey, Variant> variants_;
};

}  // namespace

std::shared_ptr<runtime::Executable> Device::prepare(const ir::Kernel& kernel) {
  return std::make_shared<GpuExecutable>(kernel, *this);
}

}  // namespace frit::gpu
