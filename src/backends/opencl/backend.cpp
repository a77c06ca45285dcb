#include <algorithm>

#include "backends/gpu/backends.hpp"
#include "backends/opencl/device.hpp"
#include "platform/process.hpp"

namespace frit::opencl {
namespace {

std::vector<cl::Platform> find_platforms() {
  cl::Uint count = 0;
  cl::Status status = cl::api().get_platform_ids(0, nullptr, &count);
  if (status == cl::kPlatformNotFound || (status == cl::kSuccess && count == 0)) {
    fail<DeviceError>("the OpenCL loader found no driver");
  }
  std::vector<cl::Platform> platforms(count);
  if (status == cl::kSuccess) status = cl::api().get_platform_ids(count, platforms.data(), nullptr);
  if (status != cl::kSuccess) {
    fail<DeviceError>("clGetPlatformIDs failed with {}", cl::name_of(status));
  }
  return platforms;
}

/// A platform that fails is noted in `details`, and does not hide the others.
std::vector<cl::Device> devices_of(cl::Platform platform, std::string& details) {
  cl::Uint count = 0;
  cl::Status status = cl::api().get_device_ids(platform, cl::kTypeAll, 0, nullptr, &count);
  std::vector<cl::Device> devices(count);
  if (status == cl::kSuccess && count > 0) {
    status = cl::api().get_device_ids(platform, cl::kTypeAll, count, devices.data(), nullptr);
  }
  if (status == cl::kSuccess) return devices;
  details += fmt::format("opencl on {}: missing (clGetDeviceIDs failed with {})\n",
                         cl::ask_for_text(cl::api().get_platform_info, platform, cl::kPlatformName),
                         cl::name_of(status));
  return {};
}

}  // namespace

runtime::Backend find_devices() {
  // A driver that is built on LLVM takes most signals as it starts, and then swallows some.
  const platform::KeepSignalHandlers while_drivers_start;
  runtime::Backend backend;
  std::vector<Properties> found;
  for (cl::Platform platform : find_platforms()) {
    for (cl::Device device : devices_of(platform, backend.details)) {
      found.push_back(properties_of(platform, device));
    }
  }
  std::ranges::stable_partition(found, &Properties::is_gpu);
  std::string problem = "no OpenCL driver has a device";
  for (const Properties& properties : found) {
    if (const std::string objection = objection_to(properties); !objection.empty()) {
      backend.details += fmt::format("opencl on {}: missing ({})\n", properties.name, objection);
      problem = fmt::format("{} cannot be used: {}", properties.name, objection);
      continue;
    }
    backend.devices.push_back(new Device(static_cast<int>(backend.devices.size()), properties));
    backend.details +=
        fmt::format("{}: found ({})\n", backend.devices.back()->name, describe(properties));
  }
  if (backend.devices.empty()) backend.problem = problem;
  return backend;
}

}  // namespace frit::opencl
