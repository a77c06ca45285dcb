#include "backends/metal/queue.hpp"

#include <utility>

#include "base/error.hpp"

namespace frit::metal {
namespace {

/// Below the 64 command buffers that a queue has room for.
constexpr std::size_t kMostPending = 48;
/// A command buffer costs as much as many launches, but the device cannot start an open one.
constexpr int kMostInBatch = 32;

constexpr Word kStatusCompleted = 4;
constexpr Word kStatusError = 5;
constexpr std::int64_t kErrorOutOfMemory = 8;

}  // namespace

Queue::Queue(Id device, std::string name) : name_(std::move(name)) {
  const AutoreleasePool pool;
  queue_.reset(send<Id>(device, "newCommandQueue"));
  if (queue_ == nullptr) fail<DeviceError>("{}: Metal gave no command queue.", name_);
}

void Queue::open(const char* make_encoder) {
  retire(kMostPending);
  Id commands = send<Id>(queue_.get(), "commandBuffer");
  Id encoder = send<Id>(commands, make_encoder);
  if (encoder == nullptr) fail<DeviceError>("{}: Metal gave no {}.", name_, make_encoder);
  pending_.push_back({retain(commands)});
  encoder_ = retain(encoder);
  launches_ = 0;
}

void Queue::commit() {
  if (encoder_ == nullptr) return;
  send(encoder_.get(), "endEncoding");
  encoder_.reset();
  send(pending_.back().commands.get(), "commit");
}

void Queue::launch(const std::function<void(Id)>& encode) {
  const AutoreleasePool pool;
  const std::lock_guard lock(mutex_);
  if (encoder_ == nullptr) open("computeCommandEncoder");
  encode(encoder_.get());
  if (++launches_ == kMostInBatch) commit();
}

void Queue::blit(const std::function<void(Id)>& encode) {
  const AutoreleasePool pool;
  const std::lock_guard lock(mutex_);
  commit();
  open("blitCommandEncoder");
  encode(encoder_.get());
  commit();
  retire(0);
}

void Queue::flush() {
  const AutoreleasePool pool;
  const std::lock_guard lock(mutex_);
  commit();
}

void Queue::finish() {
  const AutoreleasePool pool;
  const std::lock_guard lock(mutex_);
  commit();
  retire(0);
}

void Queue::release_later(Owned object) {
  const AutoreleasePool pool;
  const std::lock_guard lock(mutex_);
  if (pending_.empty()) return object.reset();
  pending_.back().garbage.push_back(std::move(object));
}

void Queue::retire(std::size_t most) {
  while (!pending_.empty()) {
    Id oldest = pending_.front().commands.get();
    if (pending_.size() > most) send(oldest, "waitUntilCompleted");
    const auto status = send<Word>(oldest, "status");
    if (status < kStatusCompleted) break;
    if (status == kStatusError && !failure_) note_failure(oldest);
    pending_.pop_front();
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Queue::note_failure(Id commands) {
  Id error = send<Id>(commands, "error");
  const std::string text =
      fmt::format("{}: earlier work failed, so this process cannot use the device any more: {}",
                  name_, description_of(error));
  failure_ = send<std::int64_t>(error, "code") == kErrorOutOfMemory
                 ? std::make_exception_ptr(MemoryError(text))
                 : std::make_exception_ptr(DeviceError(text));
}

}  // namespace frit::metal
