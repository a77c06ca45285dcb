#include <algorithm>

#include "backends/gpu/backends.hpp"
#include "backends/metal/compiler.hpp"
#include "backends/metal/device.hpp"

namespace frit::metal {
namespace {

constexpr Word kFamilyMetal3 = 5001;

/// Kernels reach their buffers by address, which Metal 3 brought. A virtual machine's GPU denies
/// that family. It has addresses from macOS 15 on, and before that kernels silently give zeros.
bool has_addresses(Id device, std::string_view model) {
  if (model.find("Paravirtual") != model.npos) return has_macos_15();
  return responds_to(device, "supportsFamily:") &&
         send<Flag>(device, "supportsFamily:", kFamilyMetal3) != 0;
}

/// An Intel Mac's discrete GPU comes before its integrated one.
std::vector<Id> fastest_first(Id array) {
  std::vector<Id> devices(send<Word>(array, "count"));
  for (Word i = 0; i < devices.size(); ++i) devices[i] = send<Id>(array, "objectAtIndex:", i);
  std::ranges::stable_partition(devices,
                                [](Id each) { return send<Flag>(each, "isLowPower") == 0; });
  return devices;
}

}  // namespace

runtime::Backend find_devices() {
  const AutoreleasePool pool;
  const Owned all(objc().copy_all_devices());
  runtime::Backend backend;
  std::string problem = "Metal found no GPU";
  std::vector<Id> handles = fastest_first(all.get());
  // In some sandboxes the list is empty, though there is a GPU.
  const Owned only(handles.empty() ? objc().create_default_device() : nullptr);
  if (only != nullptr) handles.push_back(only.get());
  for (Id handle : handles) {
    const std::string model = text_of(send<Id>(handle, "name"));
    if (!has_addresses(handle, model)) {
      constexpr std::string_view kObjection =
          "frit needs Metal 3, from macOS 13 on, or macOS 15 in a virtual machine";
      backend.details += fmt::format("metal on {}: missing ({})\n", model, kObjection);
      problem = fmt::format("{} cannot be used: {}", model, kObjection);
      continue;
    }
    auto* device = new Device(static_cast<int>(backend.devices.size()), handle);
    backend.devices.push_back(device);
    const std::string memory =
        device->memory_bytes > 0 ? fmt::format("{} MiB", device->memory_bytes >> 20) : "memory";
    backend.details += fmt::format("{}: found ({}, {}{}, no float64)\n", device->name, model,
                                   memory, device->is_unified ? " shared with the CPU" : "");
  }
  if (backend.devices.empty()) backend.problem = problem;
  return backend;
}

}  // namespace frit::metal
