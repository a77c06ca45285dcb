#include "backends/cuda/driver.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "platform/vendors.hpp"

namespace frit::cuda {
namespace {

constexpr int kNewestToolkit = 13, kOldestToolkit = 12;

std::unique_ptr<Driver> open_driver() {
  std::unique_ptr<Driver> api(new Driver{platform::open_cuda_driver()});
  if (const int result = api->init(0); result != kSuccess)
    fail<DeviceError>("{}", describe_failure(*api, api->init.name, result));
  return api;
}

}  // namespace

const Driver& driver() {
  // Never destroyed, since tensors in static objects give their memory back after `main`.
  static const Driver* const api = open_driver().release();
  return *api;
}

int driver_version() {
  int version = 0;
  query(driver().version, &version);
  return version;
}

std::string describe_failure(const Driver& api, const char* call, int result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(result, &name) != kSuccess || api.error_text(result, &text) != kSuccess)
    return fmt::format("{} failed with error {}", call, result);
  return fmt::format("{} failed: {} ({})", call, text, name);
}

platform::Library open_toolkit_library(std::string_view name) {
  const int newest = driver_version() / 1000;
  if (newest < kOldestToolkit) {
    fail<DeviceError>("the driver runs CUDA {} at most, and frit needs {} or later", newest,
                      kOldestToolkit);
  }
  std::vector<int> versions;
  for (int major = std::min(newest, kNewestToolkit); major >= kOldestToolkit; --major)
    versions.push_back(major);
  return platform::open_cuda_library(name, versions);
}

}  // namespace frit::cuda
