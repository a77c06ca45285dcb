#include "backends/cuda/context.hpp"

namespace frit::cuda {

void Context::start() {
  const std::lock_guard lock(mutex_);
  if (is_started()) return;
  const Driver& api = driver();
  if (handle_ == nullptr) {
    ContextHandle retained = nullptr;
    check(api.retain_context.name, api.retain_context(&retained, ordinal_));
    handle_ = retained;
  }
  check(api.push_context.name, api.push_context(handle_));
  // A blocking stream would synchronise with whatever other libraries put on the default stream.
  StreamHandle stream = nullptr;
  const int result = api.create_stream(&stream, Driver::kNonBlockingStream);
  pop();
  check(api.create_stream.name, result);
  stream_.store(stream, std::memory_order_release);
}

void Context::give_up(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (failure_ == nullptr) failure_ = new std::string(reason);
}

void Context::check(const char* call, int result) const {
  if (const std::string* failure = failure_.load(std::memory_order_acquire))
    fail<DeviceError>("{}: {}", device.name, *failure);
  if (result == kSuccess) return;
  const std::string failure = describe_failure(driver(), call, result);
  if (result == Driver::kOutOfMemory) fail<MemoryError>("{}: {}.", device.name, failure);
  fail<DeviceError>("{}: {}.", device.name, failure);
}

void Context::pop() noexcept {
  ContextHandle popped = nullptr;
  driver().pop_context(&popped);
}

Current::Current(Context& context) : context_(context) {
  context.device.check_not_inherited();
  if (!context.is_started()) context.start();
  context.launcher.flush();
  // A failure that arises in between must not leave the context pushed.
  check(driver().push_context.name, kSuccess);
  if (const int result = driver().push_context(handle()); result != kSuccess)
    check(driver().push_context.name, result);
}

}  // namespace frit::cuda
