#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "backends/gpu/address_map.hpp"
#include "backends/gpu/device.hpp"
#include "backends/metal/queue.hpp"

namespace frit::metal {

class Device final : public gpu::Device {
 public:
  /// `handle` is an `MTLDevice` with Metal 3. It needs an autorelease pool.
  Device(int own_index, Id handle);

  void upload(std::byte* target, const std::byte* host, std::int64_t bytes) override;
  void download(std::byte* host, const std::byte* source, std::int64_t bytes) override;
  void flush() override;
  void synchronize() override;
  std::unique_ptr<gpu::Function> build(const gpu::Source& source) override;

  /// Whether it shares the host's memory, as Apple silicon does.
  const bool is_unified;
  /// What it can hold without paging, or 0 if it does not say, as a virtual GPU may not.
  const std::int64_t memory_bytes;

 private:
  class Function;

  struct Buffer {
    Id handle;
    /// Where kernels see it.
    Bits address;
    /// Where the host sees it, if it does.
    std::byte* contents;
  };

  std::byte* acquire(std::int64_t bytes) override;
  void release(std::byte* block, std::int64_t bytes) override;
  std::int64_t largest_block() const override { return largest_block_; }

  /// Starts the device on first use.
  Queue& queue();

  Owned handle_;
  std::int64_t largest_block_;
  std::mutex start_mutex_;
  std::optional<Queue> queue_;
  std::atomic<bool> is_started_ = false;
  gpu::AddressMap<Buffer> blocks_;
  std::int64_t bytes_held_ = 0;
};

}  // namespace frit::metal
