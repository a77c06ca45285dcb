#include "backends/opencl/device.hpp"

#include <array>
#include <tuple>
#include <utility>

#include "backends/gpu/backends.hpp"
#include "backends/opencl/compiler.hpp"
#include "runtime/exit.hpp"
#include "runtime/fork.hpp"

namespace frit::opencl {

class Device::Function final : public gpu::Function {
 public:
  Function(Device& device, cl::Owned<cl::Kernel> kernel, const gpu::Source& source)
      : device_(device),
        kernel_(std::move(kernel)),
        parameters_(source.parameters),
        group_size_(static_cast<cl::Size>(source.workgroups.size)) {}

  ~Function() override {
    // A fork may not call the driver, not even to give something back.
    if (device_.is_inherited()) std::ignore = kernel_.release();
  }

  void launch(std::span<const Bits> values, std::int64_t groups) override {
    Queue& queue = device_.queue();
    // Arguments are state of the kernel until it is queued.
    const std::lock_guard lock(mutex_);
    set_arguments(values);
    queue.launch(kernel_.get(), groups, group_size_);
    device_.drain_when_thread_ends();
  }

 private:
  void set_arguments(std::span<const Bits> values) {
    cl::Uint count = 0;
    const auto pass = [&](const void* value, cl::Size size) {
      cl::call(device_.name, cl::api().set_kernel_arg, kernel_.get(), count++, size, value);
    };
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].is_buffer) {
        const auto place = device_.blocks_.find(values[i]);
        const std::uint64_t offset = place.offset;
        pass(static_cast<const void*>(&place.object), sizeof(cl::Memory));
        pass(&offset, sizeof offset);
      } else {
        pass(&values[i], static_cast<cl::Size>(size_of(parameters_[i].type)));
      }
    }
  }

  Device& device_;
  std::mutex mutex_;
  cl::Owned<cl::Kernel> kernel_;
  std::vector<gpu::Parameter> parameters_;
  cl::Size group_size_;
};

Device::Device(int own_index, Properties own_properties)
    : gpu::Device("opencl", own_index, opencl::dialect(), abilities_of(own_properties)),
      properties(std::move(own_properties)) {}

Queue& Device::queue() {
  check_not_inherited();
  if (!is_started_) {
    const std::lock_guard lock(start_mutex_);
    if (!queue_) {
      queue_.emplace(properties, name);
      // For the work of threads that never end.
      runtime::call_before_exit([this] {
        if (!is_inherited()) queue_->drain();
      });
    }
    is_started_ = true;
  }
  return *queue_;
}

// A driver crashes if it is still at work when its static objects are destroyed. Its compiler makes
// new ones as it goes, so `atexit` is too late. Thread-local objects are destroyed first.
void Device::drain_when_thread_ends() {
  struct Drainer {
    ~Drainer() {
      const runtime::HoldOffForks while_the_driver_works;
      for (Device* device : devices) {
        if (device != nullptr && !device->is_inherited()) device->queue_->drain();
      }
    }
    std::array<Device*, 256> devices{};
  };
  thread_local Drainer drainer;
  drainer.devices[serial] = this;
}

void Device::upload(std::byte* target, const std::byte* host, std::int64_t bytes) {
  Queue& started = queue();
  const auto [memory, offset] = blocks_.find(target, bytes);
  started.write(memory, offset, host, bytes);
}

void Device::download(std::byte* host, const std::byte* source, std::int64_t bytes) {
  Queue& started = queue();
  const auto [memory, offset] = blocks_.find(source, bytes);
  started.read(memory, offset, host, bytes);
}

void Device::synchronize() {
  if (is_started_) queue().finish();
}

std::unique_ptr<gpu::Function> Device::build(const gpu::Source& source) {
  const Compiler compiler{.properties = properties, .context = queue().context(), .name = name};
  return std::make_unique<Function>(*this, compiler.compile(source.text), source);
}

std::byte* Device::acquire(std::int64_t bytes) {
  Queue& started = queue();
  // Some drivers promise any amount, and then page it in and out or have the process killed.
  if (bytes > properties.memory_bytes - bytes_held_) return nullptr;
  cl::Owned<cl::Memory> memory = started.allocate(bytes);
  if (memory == nullptr) return nullptr;
  bytes_held_ += bytes;
  return blocks_.insert(memory.release(), bytes);
}

// The driver keeps the memory until the work that uses it is done.
void Device::release(std::byte* block, std::int64_t bytes) {
  if (is_inherited()) return;
  cl::api().release_mem_object(blocks_.remove(block));
  bytes_held_ -= bytes;
}

}  // namespace frit::opencl
