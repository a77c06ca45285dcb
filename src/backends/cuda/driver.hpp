#pragma once

// Finding NVIDIA's libraries.

#include <string>
#include <string_view>

#include "backends/cuda/api.hpp"

namespace frit::cuda {

/// Opened and initialised on first use. Throws `DeviceError` with the cause, as a clause.
const Driver& driver();

/// The newest CUDA that the driver can run, such as 13000 for 13.0.
int driver_version();

/// Says that a call of the driver failed, and why, as a clause.
std::string describe_failure(const Driver& api, const char* call, int result);

/// Calls the driver where no one device is concerned. Throws `DeviceError` with a clause.
void query(const auto& entry, auto... arguments) {
  if (const int result = entry(arguments...); result != kSuccess)
    fail<DeviceError>("{}", describe_failure(driver(), entry.name, result));
}

/// Opens a library of the toolkit, such as "nvrtc", in a version that the driver can run.
platform::Library open_toolkit_library(std::string_view name);

}  // namespace frit::cuda
