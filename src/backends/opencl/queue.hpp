#pragma once

#include <mutex>
#include <string>

#include "backends/opencl/properties.hpp"

namespace frit::opencl {

/// A device's context, and the one queue that runs its work in order. Any thread may use it.
class Queue {
 public:
  /// Errors begin with `name`.
  Queue(const Properties& properties, std::string name);

  cl::Context context() const { return context_.get(); }

  /// Null if the device has no room.
  cl::Owned<cl::Memory> allocate(std::int64_t bytes);
  void write(cl::Memory memory, std::size_t offset, const std::byte* host, std::int64_t bytes);
  void read(cl::Memory memory, std::size_t offset, std::byte* host, std::int64_t bytes);
  /// Queues the kernel with its current arguments. It waits only if the device is far behind.
  void launch(cl::Kernel kernel, std::int64_t groups, cl::Size group_size);
  void finish();

  /// Waits for all work and ignores how that went.
  void drain() noexcept;

 private:
  std::string name_;
  cl::Owned<cl::Context> context_;
  cl::Owned<cl::Queue> queue_;
  std::mutex launch_mutex_;
  std::int64_t launches_ = 0;
  cl::Owned<cl::Event> last_milestone_;
};

}  // namespace frit::opencl
