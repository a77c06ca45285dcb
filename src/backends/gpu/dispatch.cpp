#include "backends/gpu/dispatch.hpp"

#include <limits>
#include <optional>
#include <utility>

#include "base/borrowed.hpp"
#include "ir/passes/passes.hpp"
#include "runtime/buffer.hpp"

namespace frit::gpu {
namespace {

constexpr std::int64_t kArgumentBytes = sizeof(Bits);

bool fits(const Device& device, const Source& source) {
  std::int64_t bytes = 0;
  for (const Parameter& each : source.parameters)
    bytes += each.is_buffer ? device.dialect.bytes_per_buffer : kArgumentBytes;
  return bytes <= device.abilities.parameter_bytes;
}

Source source_for(const Device& device, const ir::Program& program, std::size_t arguments,
                  Workgroups workgroups) {
  const int most = std::exchange(workgroups.batch, 1);
  Source source = print_source(program, device.dialect, workgroups);
  if (!fits(device, source))
    return print_source(ir::spill_arguments(program, arguments), device.dialect, workgroups);
  const auto room =
      device.abilities.parameter_bytes / kArgumentBytes / (std::ssize(source.parameters) + 1);
  workgroups.batch = static_cast<int>(std::min<std::int64_t>(most, room));
  return workgroups.batch > 1 ? print_source(program, device.dialect, workgroups) : source;
}

}  // namespace

Dispatch::Dispatch(Device& device, const Source& source)
    : device_(&device),
      parameters_(source.parameters),
      batch_(static_cast<std::size_t>(source.workgroups.batch)) {
  if (!fits(device, source)) {
    fail<DeviceError>(
        "{}: a kernel's parameters take more than the {} bytes that it has room for. Use fewer "
        "tensors.",
        device.name, device.abilities.parameter_bytes);
  }
  function_ = device.allocator().making_room([&] { return device.build(source); });
}

Dispatch::Dispatch(Device& device, const ir::Program& program, std::size_t arguments,
                   Workgroups workgroups)
    : Dispatch(device, source_for(device, program, arguments, workgroups)) {}

// The parameter past the arguments is the address of their copy. The device runs work in order, so
// that can go back to the allocator as soon as the launch is queued.
void Dispatch::launch(std::span<const Bits> arguments, std::int64_t groups) const {
  const Borrowed<std::vector<Bits>, Dispatch> values;
  values->clear();
  std::optional<runtime::Buffer> copy;
  for (const Parameter& each : parameters_) {
    if (each.argument < arguments.size()) {
      values->push_back(arguments[each.argument]);
    } else {
      copy.emplace(device_->allocator(), std::ssize(arguments) * kArgumentBytes);
      device_->upload(copy->data(), std::as_bytes(arguments).data(), copy->bytes());
      values->push_back(to_bits(copy->data()));
    }
  }
  // The driver may have to find room for the threads' own memory.
  device_->allocator().making_room([&] { function_->launch(*values, groups); });
}

void Dispatch::launch(std::span<const Launch> launches) const {
  if (batch_ == 1) {
    for (const auto& [arguments, groups] : launches) launch(arguments, groups);
    return;
  }
  const Borrowed<std::vector<Bits>, Dispatch> values;
  for (std::size_t first = 0; first < launches.size(); first += batch_) {
    values->clear();
    std::int64_t groups = 0;
    for (std::size_t number = first; number < first + batch_; ++number) {
      const Launch& own = launches[std::min(number, launches.size() - 1)];
      for (const Parameter& each : parameters_) values->push_back(own.arguments[each.argument]);
      if (number < launches.size()) groups += own.groups;
      values->push_back(to_bits(groups));
    }
    check_grid(*device_, groups);
    device_->allocator().making_room([&] { function_->launch(*values, groups); });
  }
}

void check_grid(const Device& device, std::int64_t groups, int group_size) {
  const std::int64_t most = std::min<std::int64_t>(std::numeric_limits<std::int32_t>::max(),
                                                   device.abilities.most_threads / group_size);
  if (groups <= most) return;
  fail<DeviceError>("{}: a kernel needs {} workgroups, and the limit is {}. Split the work up.",
                    device.name, groups, most);
}

}  // namespace frit::gpu
