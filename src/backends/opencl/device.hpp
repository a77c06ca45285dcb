#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "backends/gpu/address_map.hpp"
#include "backends/gpu/device.hpp"
#include "backends/opencl/queue.hpp"

namespace frit::opencl {

class Device final : public gpu::Device {
 public:
  Device(int own_index, Properties own_properties);

  void upload(std::byte* target, const std::byte* host, std::int64_t bytes) override;
  void download(std::byte* host, const std::byte* source, std::int64_t bytes) override;
  void synchronize() override;
  std::unique_ptr<gpu::Function> build(const gpu::Source& source) override;

  const Properties properties;

 private:
  class Function;

  std::byte* acquire(std::int64_t bytes) override;
  void release(std::byte* block, std::int64_t bytes) override;
  std::int64_t largest_block() const override { return properties.largest_block; }

  /// Starts the device on first use.
  Queue& queue();
  void drain_when_thread_ends();

  std::mutex start_mutex_;
  std::optional<Queue> queue_;
  std::atomic<bool> is_started_ = false;
  gpu::AddressMap<cl::Memory> blocks_;
  std::int64_t bytes_held_ = 0;
};

}  // namespace frit::opencl
