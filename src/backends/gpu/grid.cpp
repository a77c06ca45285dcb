#include "backends/gpu/grid.hpp"

#include <limits>
#include <map>
#include <mutex>

#include "backends/gpu/dispatch.hpp"
#include "backends/gpu/exact_division.hpp"
#include "backends/gpu/expressions.hpp"
#include "ir/passes/passes.hpp"

namespace frit::gpu {
namespace {

int group_size_of(const ir::GridKernel& kernel) {
  return kernel.workgroup.empty() ? ir::kGroupSize
                                  : static_cast<int>(element_count(kernel.workgroup));
}

ir::Program schedule_for(const Dialect& dialect, const ir::GridKernel& kernel,
                         DType position_type) {
  const ir::Program program = schedule_grid_for_gpu(kernel, position_type);
  return dialect.shuffle.empty() ? ir::lower_shuffles(program) : program;
}

class GridExecutable final : public runtime::Executable {
 public:
  GridExecutable(ir::GridKernel kernel, Device& device)
      : kernel_(std::move(kernel)), device_(device) {
    if (!device.abilities.exact_division) kernel_.program = with_exact_division(kernel_.program);
  }

  void launch(std::span<const Bits> given) override {
    const std::int64_t tasks = kernel_.count_tasks(given);
    const std::int64_t groups =
        kernel_.workgroup.empty() ? divide_up(tasks, ir::kGroupSize) : tasks;
    check_grid(device_, groups, group_size_of(kernel_));
    std::vector<Bits> arguments(given.begin(), given.end());
    arguments.push_back(to_bits(tasks));
    const bool is_small = tasks <= std::numeric_limits<std::int32_t>::max() - ir::kGroupSize;
    dispatch_for(is_small ? int32 : int64).launch(arguments, groups);
  }

 private:
  const Dispatch& dispatch_for(DType position_type) {
    const std::lock_guard lock(mutex_);
    if (const auto found = built_.find(position_type); found != built_.end()) return found->second;
    return built_
        .try_emplace(position_type, device_, schedule_for(device_.dialect, kernel_, position_type),
                     kernel_.arguments + 1, Workgroups{group_size_of(kernel_)})
        .first->second;
  }

  ir::GridKernel kernel_;
  Device& device_;
  std::mutex mutex_;
  std::map<DType, Dispatch> built_;
};

/// The user's statements, inside a function that declares the names they may use.
Source complete(const runtime::SourceKernel& kernel, const Dialect& dialect) {
  Source source{.text = std::string(dialect.prelude),
                .parameters = {},
                .workgroups = {kernel.workgroup == 0 ? ir::kGroupSize : kernel.workgroup},
                .is_native = true};
  std::vector<Declaration> declarations;
  const auto declare = [&](DType type, bool is_buffer, bool is_written, const std::string& name) {
    const Parameter parameter{source.parameters.size(), type, is_buffer, is_written};
    source.parameters.push_back(parameter);
    declarations.push_back({parameter, parameter_type(dialect, parameter), name});
  };
  declare(int64, false, false, "threads");
  const std::string_view position = dialect.type_name(int64);
  std::string start =
      fmt::format("  const {0} index = ({0}){1} * {2} + {3};\n", position, dialect.group_index,
                  source.workgroups.size, dialect.thread_index);
  if (kernel.workgroup == 0) start += "  if (index >= threads) return;\n";
  for (const auto& [name, dtype, rank, is_output] : kernel.parameters) {
    source.text += fmt::format("typedef {} {}_t;\n", element_type(dialect, dtype), name);
    declare(dtype, true, is_output, name);
    std::string extents;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      declare(int64, false, false, fmt::format("{}_extent{}", name, axis));
      extents += declarations.back().name + ", ";
    }
    if (rank > 0)
      start += fmt::format("  const {} {}_shape[] = {{{}}};\n", position, name, extents);
  }
  source.text += fmt::format("{}\n{}{}{}\n}}\n", kernel.header,
                             dialect.head(declarations, source.workgroups), start, kernel.body);
  return source;
}

class SourceExecutable final : public runtime::Executable {
 public:
  SourceExecutable(const Source& source, Device& device)
      : device_(device), dispatch_(device, source), group_size_(source.workgroups.size) {}

  void launch(std::span<const Bits> arguments) override {
    const std::int64_t groups = divide_up(from_bits<std::int64_t>(arguments[0]), group_size_);
    check_grid(device_, groups, group_size_);
    dispatch_.launch(arguments, groups);
  }

 private:
  Device& device_;
  Dispatch dispatch_;
  int group_size_;
};

}  // namespace

std::shared_ptr<runtime::Executable> Device::prepare(const ir::GridKernel& kernel) {
  return std::make_shared<GridExecutable>(kernel, *this);
}

std::shared_ptr<runtime::Executable> Device::prepare(const runtime::SourceKernel& kernel) {
  return std::make_shared<SourceExecutable>(complete(kernel, dialect), *this);
}

Source print_source(const ir::GridKernel& kernel, const Dialect& dialect) {
  return print_source(schedule_for(dialect, kernel, int32), dialect, {group_size_of(kernel)});
}

}  // namespace frit::gpu
