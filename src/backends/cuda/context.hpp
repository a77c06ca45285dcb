#pragma once

#include <atomic>
#include <mutex>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/launcher.hpp"
#include "backends/gpu/device.hpp"

namespace frit::cuda {

/// A device's primary context, which other libraries in the process share, and frit's one stream in
/// it. Both are made on first need, since a context takes hundreds of megabytes.
class Context {
 public:
  Context(gpu::Device& own_device, int ordinal) : device(own_device), ordinal_(ordinal) {}

  bool is_started() const { return stream_.load(std::memory_order_acquire) != nullptr; }

  /// Waits for the stream, and then calls `destroy` with the context current. For destructors, so
  /// it fails silently: the driver may have shut down at exit, or belong to a parent process.
  void clean_up(const auto& destroy) noexcept {
    if (device.is_inherited() || driver().push_context(handle_) != kSuccess) return;
    launcher.flush();
    driver().synchronize(stream_.load());
    destroy();
    pop();
  }

  /// Makes each call of the driver that ends from now on count as failed.
  void give_up(const std::string& reason);

  gpu::Device& device;
  Launcher launcher{*this};

 private:
  friend class Current;
  friend class Launcher;

  void start();
  void check(const char* call, int result) const;
  static void pop() noexcept;

  int ordinal_;
  std::mutex mutex_;
  ContextHandle handle_ = nullptr;
  std::atomic<StreamHandle> stream_ = nullptr;
  /// It is set once, and never freed.
  std::atomic<const std::string*> failure_ = nullptr;
};

/// Makes a context current on this thread for as long as it lives, and then the thread's own again.
/// The driver has all earlier launches by then.
class Current {
 public:
  explicit Current(Context& context);
  ~Current() { Context::pop(); }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  const gpu::Device& device() const { return context_.device; }
  ContextHandle handle() const { return context_.handle_; }
  StreamHandle stream() const { return context_.stream_.load(std::memory_order_relaxed); }

  /// Unless the result is success, throws an error that names the device, the call and the cause.
  void check(const char* call, int result) const { context_.check(call, result); }
  void call(const auto& entry, auto... arguments) const { check(entry.name, entry(arguments...)); }

 private:
  Context& context_;
};

}  // namespace frit::cuda
