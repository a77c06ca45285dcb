#pragma once

// Where tensors live and kernels run.

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace frit::runtime {
class Device;
}
namespace frit::tensor {
struct Internals;
}

#pragma GCC visibility push(default)
namespace frit {

/// The CPU or one GPU. A name converts to it, so `x.to_device("cuda")` works.
class Device {
 public:
  /// The device called "cpu", "cuda:1", "opencl:0" or "metal:0"; a kind alone means its number 0.
  /// Throws `ValueError` for any other name, and `DeviceError`, with the cause, if this machine has
  /// no such device.
  Device(std::string_view name);
  /// As for a `std::string_view`.
  Device(const std::string& name) : Device(std::string_view(name)) {}
  /// As for a `std::string_view`.
  Device(const char* name) : Device(std::string_view(name == nullptr ? "" : name)) {}

  /// "cpu", "cuda", "opencl" or "metal".
  std::string_view kind() const;
  /// Its number among the devices of its kind.
  int index() const;
  /// Whether it can hold `float64` and `complex128`. Every device holds all other dtypes.
  bool has_float64() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct tensor::Internals;
  explicit Device(runtime::Device& device) : device_(&device) {}

  runtime::Device* device_;
};

/// The device's full name, such as "cpu" or "cuda:0".
std::string to_string(Device device);

/// Writes `to_string(device)`.
std::ostream& operator<<(std::ostream& stream, Device device);

/// The devices that can be used, the CPU first. `info` says why others are missing.
std::vector<Device> devices();

/// Where new tensors go unless a device is named: at first the one in `FRIT_DEVICE`, or the CPU.
Device default_device();

/// Sets `default_device` for all threads.
void set_default_device(Device device);

/// Waits until the device has finished all that has been evaluated on it. Reading a value does this
/// by itself, so only timing needs it.
void synchronize(Device device);

/// `synchronize` for every device.
void synchronize();

}  // namespace frit
#pragma GCC visibility pop
