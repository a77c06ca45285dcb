#include <algorithm>
#include <array>
#include <csignal>

#include "backends/gpu/backends.hpp"
#include "backends/opencl/device.hpp"

namespace frit::opencl {
namespace {

/// Puts the process's signal handlers back as it ends. A driver that is built on LLVM takes most
/// signals as it starts, and then swallows some. Drivers keep the two that they need for their own
/// work: a kernel's division by zero, and memory that moves between devices on a fault.
class KeepSignalHandlers {
 public:
  KeepSignalHandlers() {
    for (int signal = 1; signal < NSIG; ++signal) before_[signal] = action_for(signal);
  }
  ~KeepSignalHandlers() {
    for (int signal = 1; signal < NSIG; ++signal) {
      if (signal != SIGFPE && signal != SIGSEGV &&
          action_for(signal).sa_handler != before_[signal].sa_handler)
        sigaction(signal, &before_[signal], nullptr);
    }
  }
  KeepSignalHandlers(const KeepSignalHandlers&) = delete;
  KeepSignalHandlers& operator=(const KeepSignalHandlers&) = delete;

 private:
  static struct sigaction action_for(int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action;
  }

  std::array<struct sigaction, NSIG> before_{};
};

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
  const KeepSignalHandlers while_drivers_start;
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
