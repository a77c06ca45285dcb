#include <array>
#include <memory>
#include <vector>

#include "backends/cuda/device.hpp"
#include "backends/gpu/backends.hpp"

namespace frit::cuda {
namespace {

Properties properties_of(int index) {
  const Driver& api = driver();
  int ordinal = 0;
  query(api.get_device, &ordinal, index);
  const auto attribute = [&](int which) {
    int value = 0;
    query(api.device_attribute, &value, which, ordinal);
    return value;
  };
  std::array<char, 256> model{};
  query(api.device_name, model.data(), static_cast<int>(model.size()) - 1, ordinal);
  Driver::Uuid uuid{};
  query(api.device_uuid, &uuid, ordinal);
  std::size_t memory_bytes = 0;
  query(api.total_memory, &memory_bytes, ordinal);
  return {
      .ordinal = ordinal,
      .model = model.data(),
      .uuid = {uuid.bytes.begin(), uuid.bytes.end()},
      .architecture = 10 * attribute(Driver::kMajorAttribute) + attribute(Driver::kMinorAttribute),
      .memory_bytes = static_cast<std::int64_t>(memory_bytes),
      .shared_bytes = attribute(Driver::kSharedBytesAttribute)};
}

std::shared_ptr<const Compiler> open_compiler() {
  try {
    return std::make_shared<Compiler>(open_toolkit_library("nvrtc"));
  } catch (const DeviceError& error) {
    fail<DeviceError>("kernels need the CUDA toolkit's NVRTC, but {}", error.what());
  }
}

}  // namespace

runtime::Backend find_devices() {
  int count = 0;
  query(driver().count_devices, &count);
  if (count == 0) return {.problem = "the driver lists no device"};
  const std::shared_ptr<const Compiler> compiler = open_compiler();
  const int version = driver_version();
  std::vector<Properties> found;
  for (int index = 0; index < count; ++index) found.push_back(properties_of(index));

  runtime::Backend backend{.describe_later = [] { return describe_cublas() + describe_cudnn(); }};
  for (const Properties& each : found) {
    backend.devices.push_back(new Device(static_cast<int>(backend.devices.size()), each, compiler));
    backend.details += fmt::format("{}: found ({}, sm_{}, {} MiB)\n", backend.devices.back()->name,
                                   each.model, each.architecture, each.memory_bytes >> 20);
  }
  backend.details +=
      fmt::format("CUDA driver: found (for CUDA {}.{})\nNVRTC: found ({}, {})\n", version / 1000,
                  version % 1000 / 10, compiler->version(), compiler->path());
  return backend;
}

}  // namespace frit::cuda
