#include "backends/cuda/driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

namespace frit::cuda {
namespace {

constexpr int kNewestToolkit = 13, kOldestToolkit = 12;

std::unique_ptr<Driver> open_driver() {
  std::unique_ptr<Driver> api(new Driver{detail::Library({"libcuda.so.1"})});
  if (const int result = api->init(0); result != kSuccess)
    throw DeviceError(describe_failure(*api, api->init.name, result));
  return api;
}

}  // namespace

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  for (const char* root : std::initializer_list<const char*>{
           std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda"}) {
    if (root == nullptr || *root == '\0') continue;
    for (const char* folder : {"lib64", "lib"})
      folders.push_back(fmt::format("{}/{}", root, folder));
  }
  return folders;
}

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

detail::Library open_toolkit_library(std::string_view name) {
  const int newest = driver_version() / 1000;
  if (newest < kOldestToolkit) {
    fail<DeviceError>("the driver runs CUDA {} at most, and frit needs {} or later", newest,
                      kOldestToolkit);
  }
  std::vector<std::string> files;
  for (int major = std::min(newest, kNewestToolkit); major >= kOldestToolkit; --major)
    files.push_back(fmt::format("lib{}.so.{}", name, major));
  return detail::Library(files, toolkit_folders());
}

}  // namespace frit::cuda
