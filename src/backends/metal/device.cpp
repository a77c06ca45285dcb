#include "backends/metal/device.hpp"

#include <cstring>
#include <tuple>
#include <utility>

#include "backends/gpu/backends.hpp"
#include "backends/metal/compiler.hpp"
#include "backends/metal/staging.hpp"

namespace frit::metal {
namespace {

/// The most that `setBytes` takes.
constexpr std::int64_t kParameterBytes = 4096;
constexpr Word kUsageRead = 1;
constexpr Word kUsageWrite = 2;

/// `MTLSize`.
struct Extent {
  Word width = 1, height = 1, depth = 1;
};

std::int64_t ask_for_size(Id device, const char* what) {
  return static_cast<std::int64_t>(send<Word>(device, what));
}

gpu::Abilities abilities_of(Id device) {
  return {.float64 = false,
          .exact_division = true,
          .shared_bytes = ask_for_size(device, "maxThreadgroupMemoryLength"),
          .parameter_bytes = kParameterBytes};
}

}  // namespace

class Device::Function final : public gpu::Function {
 public:
  Function(Device& device, Owned pipeline, const gpu::Source& source)
      : device_(device),
        pipeline_(std::move(pipeline)),
        parameters_(source.parameters),
        group_size_(static_cast<Word>(source.workgroups.size)) {}

  // A command buffer keeps the pipelines that it needs.
  ~Function() override {
    // A fork may not call the driver, not even to give something back.
    if (device_.is_inherited()) std::ignore = pipeline_.release();
  }

  void launch(std::span<const Bits> values, std::int64_t groups) override {
    Queue& queue = device_.queue();
    std::vector<Bits> words(values.begin(), values.end());
    std::vector<std::pair<Id, Word>> uses;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!parameters_[i].is_buffer) continue;
      const auto [buffer, offset] = device_.blocks_.find(values[i]);
      words[i] = buffer.address + offset;
      uses.emplace_back(buffer.handle, kUsageRead | (parameters_[i].is_written ? kUsageWrite : 0));
    }
    queue.launch([&](Id encoder) {
      send(encoder, "setComputePipelineState:", pipeline_.get());
      send(encoder, "setBytes:length:atIndex:", words.data(), Word{words.size() * sizeof(Bits)},
           Word{0});
      // Metal cannot see through addresses. This makes buffers resident, and orders their uses.
      for (const auto& [buffer, usage] : uses) send(encoder, "useResource:usage:", buffer, usage);
      send(encoder, "dispatchThreadgroups:threadsPerThreadgroup:",
           Extent{.width = static_cast<Word>(groups)}, Extent{.width = group_size_});
    });
  }

 private:
  Device& device_;
  Owned pipeline_;
  std::vector<gpu::Parameter> parameters_;
  Word group_size_;
};

Device::Device(int own_index, Id handle)
    : gpu::Device("metal", own_index, metal::dialect(), abilities_of(handle)),
      is_unified(send<Flag>(handle, "hasUnifiedMemory") != 0),
      memory_bytes(ask_for_size(handle, "recommendedMaxWorkingSetSize")),
      handle_(retain(handle)),
      largest_block_(ask_for_size(handle, "maxBufferLength")) {}

Queue& Device::queue() {
  check_not_inherited();
  if (!is_started_) {
    const std::lock_guard lock(start_mutex_);
    if (!queue_) queue_.emplace(handle_.get(), name);
    is_started_ = true;
  }
  return *queue_;
}

void Device::upload(std::byte* target, const std::byte* host, std::int64_t bytes) {
  Queue& started = queue();
  const auto size = static_cast<std::size_t>(bytes);
  const auto [buffer, offset] = blocks_.find(target, bytes);
  if (!is_unified) return write_private(started, buffer.handle, offset, {host, size});
  started.finish();  // Waiting work may still use the block, for its last owner.
  std::memcpy(buffer.contents + offset, host, size);
}

void Device::download(std::byte* host, const std::byte* source, std::int64_t bytes) {
  Queue& started = queue();
  const auto size = static_cast<std::size_t>(bytes);
  const auto [buffer, offset] = blocks_.find(source, bytes);
  if (!is_unified) return read_private(started, buffer.handle, offset, {host, size});
  started.finish();
  std::memcpy(host, buffer.contents + offset, size);
}

void Device::flush() {
  if (is_started_) queue().flush();
}

void Device::synchronize() {
  if (is_started_) queue().finish();
}

std::unique_ptr<gpu::Function> Device::build(const gpu::Source& source) {
  check_not_inherited();
  return std::make_unique<Function>(*this, compile(handle_.get(), source, name), source);
}

std::byte* Device::acquire(std::int64_t bytes) {
  Queue& started = queue();
  // Metal would give more, and then fail the work that uses it, which is past mending.
  if (memory_bytes > 0 && bytes > memory_bytes - bytes_held_) return nullptr;
  const AutoreleasePool pool;
  const auto ask = [&] {
    return new_buffer(handle_.get(), static_cast<std::size_t>(bytes),
                      is_unified ? kSharedStorage : kPrivateStorage);
  };
  Owned buffer = ask();
  if (buffer == nullptr) {
    started.finish();  // That lets go of the blocks that only waiting work holds.
    buffer = ask();
  }
  if (buffer == nullptr) return nullptr;
  bytes_held_ += bytes;
  Id handle = buffer.release();
  return blocks_.insert({.handle = handle,
                         .address = send<Bits>(handle, "gpuAddress"),
                         .contents = is_unified ? send<std::byte*>(handle, "contents") : nullptr},
                        bytes);
}

// Metal does not promise to keep a buffer that a kernel reaches by its address.
void Device::release(std::byte* block, std::int64_t bytes) {
  if (is_inherited()) return;
  queue_->release_later(Owned(blocks_.remove(block).handle));
  bytes_held_ -= bytes;
}

}  // namespace frit::metal
