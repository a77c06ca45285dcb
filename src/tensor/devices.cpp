#include "tensor/devices.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <mutex>
#include <ostream>

#include "backends/cpu/device.hpp"
#include "backends/gpu/backends.hpp"
#include "backends/gpu/grid.hpp"
#include "graph/tracing.hpp"
#include "internal/hooks.hpp"
#include "ir/passes/passes.hpp"
#include "platform/library.hpp"
#include "runtime/fork.hpp"
#include "runtime/settings.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

class GpuKind {
 public:
  constexpr GpuKind(std::string_view own_name, runtime::Backend (*find)())
      : name(own_name), find_(find) {}

  /// Null if nothing has asked for it yet.
  const runtime::Backend* if_open() const { return backend_.load(std::memory_order_acquire); }

  const runtime::Backend& open() {
    if (const runtime::Backend* backend = if_open()) return *backend;
    const runtime::HoldOffForks while_the_driver_loads;
    const std::lock_guard lock(mutex_);
    if (if_open() == nullptr) backend_ = new runtime::Backend(search());
    return *if_open();
  }

  const std::string_view name;

 private:
  runtime::Backend search() const {
    try {
      return find_();
    } catch (const DeviceError& error) {
      return {.problem = error.what()};
    }
  }

  runtime::Backend (*find_)();
  std::mutex mutex_;
  std::atomic<const runtime::Backend*> backend_ = nullptr;
};

constinit std::array<GpuKind, 3> gpu_kinds{{{"cuda", cuda::find_devices},
                                            {"metal", metal::find_devices},
                                            {"opencl", opencl::find_devices}}};

constinit std::atomic<runtime::Device*> chosen_default = nullptr;

runtime::Device& find_device(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  std::size_t index = 0;
  bool is_valid = true;
  if (kind != name) {
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + kind.size() + 1, end, index);
    is_valid = error == std::errc() && stop == end;
  }
  if (is_valid && kind == "cpu" && index == 0) return cpu::device();
  auto* const gpu = std::ranges::find(gpu_kinds, kind, &GpuKind::name);
  if (!is_valid || gpu == gpu_kinds.end()) {
    fail<ValueError>(
        "device: \"{}\" names no device. Use cpu, cuda, opencl or metal, with a number if there "
        "are several: cuda:1.",
        name);
  }
  const runtime::Backend& backend = gpu->open();
  if (backend.devices.empty())
    fail<DeviceError>("device: {} is not available: {}.", name, backend.problem);
  if (index >= backend.devices.size()) {
    fail<DeviceError>("device: there is no {}; the last of its kind is {}.", name,
                      backend.devices.back()->name);
  }
  return *backend.devices[index];
}

runtime::Device& device_from_environment() {
  const std::string& name = runtime::settings().device;
  try {
    return find_device(name);
  } catch (const ValueError& error) {
    fail<ValueError>("FRIT_DEVICE is \"{}\": {}", name, error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("FRIT_DEVICE is \"{}\": {}", name, error.what());
  }
}

}  // namespace

namespace tensor {

runtime::Device& host_device() { return cpu::device(); }

runtime::Device& default_device() {
  // A kernel is traced once for all devices, so its tensors go where its tracers are: the CPU.
  if (graph::KernelTrace::active() != nullptr) return host_device();
  runtime::Device* device = chosen_default.load(std::memory_order_acquire);
  if (device == nullptr) chosen_default.compare_exchange_strong(device, &device_from_environment());
  return device != nullptr ? *device : *chosen_default.load();
}

std::string print_kernel(const ir::GridKernel& kernel, std::string_view language) {
  if (language == "ir") return ir::print(kernel.program);
  if (language == "cpu") return ir::print(ir::schedule_grid_for_cpu(kernel).program);
  if (language == "cuda") return gpu::print_source(kernel, cuda::dialect()).text;
  if (language == "opencl") return gpu::print_source(kernel, opencl::dialect()).text;
  if (language == "metal") return gpu::print_source(kernel, metal::dialect()).text;
  fail<ValueError>("source: \"{}\" names no language. Use ir, cpu, cuda, opencl or metal.",
                   language);
}

std::vector<runtime::Device*> devices_in_use() {
  std::vector<runtime::Device*> all{&cpu::device()};
  for (const GpuKind& kind : gpu_kinds) {
    if (const runtime::Backend* backend = kind.if_open())
      all.insert(all.end(), backend->devices.begin(), backend->devices.end());
  }
  return all;
}

std::string describe_backends() {
  std::string text = cpu::describe();
  for (GpuKind& kind : gpu_kinds) {
    const auto& [devices, problem, details, describe_later] = kind.open();
    text += devices.empty() ? fmt::format("{}: missing ({})\n", kind.name, problem)
                            : fmt::format("{}: found ({} device{})\n", kind.name, devices.size(),
                                          devices.size() == 1 ? "" : "s");
    text += details;
    if (describe_later != nullptr) text += describe_later();
  }
  return text;
}

}  // namespace tensor

using tensor::Internals;

Device::Device(std::string_view name) : device_(&find_device(name)) {}

std::string_view Device::kind() const { return device_->kind; }
int Device::index() const { return device_->index; }
bool Device::has_float64() const { return device_->has_float64; }

std::string to_string(Device device) { return Internals::inside(device).name; }

std::ostream& operator<<(std::ostream& stream, Device device) {
  return stream << to_string(device);
}

std::vector<Device> devices() {
  for (GpuKind& kind : gpu_kinds) kind.open();
  std::vector<Device> all;
  for (runtime::Device* each : tensor::devices_in_use()) all.push_back(Internals::handle(*each));
  return all;
}

void internal::set_package_folders(std::vector<std::string> folders) {
  platform::package_folders() = std::move(folders);
}

Device default_device() { return Internals::handle(tensor::default_device()); }

void set_default_device(Device device) { chosen_default = &Internals::inside(device); }

void synchronize(Device device) {
  const runtime::HoldOffForks while_the_driver_works;
  Internals::inside(device).synchronize();
}

void synchronize() {
  for (runtime::Device* each : tensor::devices_in_use()) synchronize(Internals::handle(*each));
}

}  // namespace frit
