#pragma once

// The emulated GPUs behind the emulated CUDA libraries. Work runs as late as CUDA allows, when
// something waits for it, so that a missing wait gives a wrong answer.

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "emulation/cuda/image.hpp"
#include "emulation/device_memory.hpp"

namespace frit::emulation::cuda {

/// The driver's `CUresult`.
enum Result : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kDeinitialized = 4,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kPeerAccessUnsupported = 217,
  kInvalidHandle = 400,
  kNotFound = 500,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kMisalignedAddress = 716,
  kLaunchFailed = 719,
  kNotSupported = 801,
};

using Address = unsigned long long;

struct Gpu;

struct Stream {
  explicit Stream(Gpu& own_gpu) : gpu(own_gpu) {}

  /// Work that throws a `Result` leaves that as its GPU's error.
  void enqueue(std::function<void()> work);
  /// Runs work until that much has been done in all.
  void run_until(std::uint64_t count);
  std::uint64_t given() const { return done + queue.size(); }

  Gpu& gpu;
  bool is_blocking = true;
  std::deque<std::function<void()>> queue;
  std::uint64_t done = 0;
};

struct Event {
  Gpu* gpu = nullptr;
  /// Null until it is recorded.
  Stream* stream = nullptr;
  std::uint64_t count = 0;
};

/// A device, and its primary context.
struct Gpu {
  explicit Gpu(int own_architecture) : architecture(own_architecture) {}

  /// Zero if there is no room. The host faults if it takes the address for a pointer.
  Address allocate(std::int64_t bytes);
  bool free(Address address);
  /// Where the range really is. Throws `failure` unless one of this GPU's blocks holds it.
  std::byte* locate(Address address, std::int64_t bytes, Result failure) const;
  /// 0, 1 and 2 mean the default stream. Throws `kInvalidHandle` unless the stream is this GPU's.
  Stream& stream(const void* handle);

  int architecture;
  DeviceMemory memory;
  bool is_retained = false;
  /// As on a real GPU, a kernel's fault fails every later call.
  Result error = kSuccess;
  Stream default_stream{*this};
  std::list<Stream> streams;
  std::list<Event> events;
  std::vector<std::unique_ptr<std::byte[]>> pinned;
  /// A module's handle is its kernel's address, and so is the function's.
  std::vector<std::shared_ptr<Kernel>> modules;
};

/// One call of cuBLAS's batched matmul.
struct Matmul {
  struct Matrix {
    Address address;
    int type;
    std::int64_t leading, stride;
    bool transposed;
  };
  Matrix a, b, c;
  std::int64_t m, n, k, count;
  int precision;
};

struct Machine {
  /// Held during each call of the driver or a library.
  std::mutex mutex;
  std::array<Gpu, 2> gpus{Gpu(90), Gpu(80)};
  bool is_initialized = false, has_shut_down = false;

  // What tests can bring about.
  int driver_version = 13000;
  Result init_result = kSuccess;
  /// Unless it is empty, compiling fails with this log.
  std::string compile_failure;
  /// The memory that must be free for a module to load.
  std::int64_t module_bytes = 0;
  /// Unless it is success, a launch is refused with it.
  Result launch_failure = kSuccess;
  /// Unless it is 0, cuBLAS refuses a matmul with this status.
  int matmul_failure = 0;
  /// Likewise for cuDNN and a convolution.
  int convolution_failure = 0;
  /// Whether each engine that cuDNN offers has something wrong with it.
  bool lacks_sound_engine = false;
  bool cudnn_cannot_start = false;

  // What they can see.
  std::int64_t allocations = 0, frees = 0, waits = 0, matmuls = 0, convolutions = 0;
  std::atomic<std::int64_t> launches = 0;
  Matmul last_matmul{};
  /// Unless it is null, it gets the source of each kernel that is launched.
  std::vector<std::string>* launched = nullptr;
};

Machine& machine();

/// This thread's contexts, of which the last is current.
struct ContextStack {
  // Not a vector, which would be gone by the time that static objects are destroyed.
  std::array<Gpu*, 16> gpus;
  std::size_t size;
};
ContextStack& context_stack();

/// Throws `kInvalidContext` if there is none, or its error if it has one.
Gpu& current_gpu();

}  // namespace frit::emulation::cuda
