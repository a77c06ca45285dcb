#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "ir/core/grid.hpp"
#include "ir/core/kernel.hpp"
#include "runtime/allocator.hpp"
#include "runtime/epilogue.hpp"
#include "runtime/matmul.hpp"
#include "runtime/registry.hpp"

namespace frit::runtime {

/// A kernel that a user wrote in a GPU's own language. Its arguments are the number of threads, and
/// then for each tensor its address and its extents.
struct SourceKernel {
  struct Parameter {
    std::string name;
    /// An IR dtype.
    DType dtype;
    std::size_t rank;
    bool is_output;
  };

  std::string header, body;
  std::vector<Parameter> parameters;
  /// Without one, no thread past the last runs the body.
  int workgroup = 0;
};

/// A kernel, ready to run on one device. Several threads may launch it at once.
class Executable {
 public:
  virtual ~Executable() = default;
  /// `arguments` are numbered as `ir::Space` or `ir::GridKernel` says. There is work to do.
  virtual void launch(std::span<const Bits> arguments) = 0;
  /// Makes `count` launches that do not depend on each other, whose arguments follow one another.
  /// Only for a device that `batches_launches`.
  virtual void launch_batch(std::span<const Bits> /*arguments*/, std::size_t /*count*/) {
    internal_error("this device has no batches");
  }
  /// What a launch or a batch would first have to compile, as work for any threads. Each piece of
  /// work is given out once. Of the addresses, only the low bits count.
  virtual std::vector<std::function<void()>> compilations_for(std::span<const Bits> /*arguments*/,
                                                              std::size_t /*count*/) {
    return {};
  }
};

/// Somewhere to keep buffers and run kernels. Any thread may use it. It may run work later, but
/// does so in the order given, so a block can be freed and reused while work on it is waiting.
/// Devices are never destroyed, so tensors may outlive any static object.
class Device {
 public:
  Device(std::string_view own_kind, int own_index, bool float64_works);
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  /// Its addresses are only numbers to the host, unless this is the CPU.
  virtual CachingAllocator& allocator() = 0;
  virtual std::shared_ptr<Executable> prepare(const ir::Kernel& kernel) = 0;
  virtual std::shared_ptr<Executable> prepare(const ir::GridKernel& kernel) = 0;
  /// Only for a GPU, in whose language it must be.
  virtual std::shared_ptr<Executable> prepare(const SourceKernel& kernel);

  /// Both are done with the host's memory when they return. `bytes` is never 0.
  virtual void upload(std::byte* target, const std::byte* host, std::int64_t bytes) = 0;
  virtual void download(std::byte* host, const std::byte* source, std::int64_t bytes) = 0;
  /// Copies from another device without the host's memory, or returns false if it cannot.
  virtual bool copy_from_peer(std::byte* /*target*/, Device& /*peer*/, const std::byte* /*source*/,
                              std::int64_t /*bytes*/) {
    return false;
  }
  /// Whether several small launches of one kernel cost it hardly more than one.
  virtual bool batches_launches() const { return false; }
  /// Starts the work that it has held back to send in one batch.
  virtual void flush() {}
  /// Waits for all work given so far. It starts no device that has had none.
  virtual void synchronize() = 0;

  // For memory that is shared with other libraries. Only CUDA has streams, which DLPack numbers.
  virtual std::intptr_t stream() { return 0; }
  /// Makes the other stream's later work wait for the work given here so far, or the reverse.
  virtual void order_before(std::intptr_t /*other*/) {}
  virtual void order_after(std::intptr_t /*other*/) {}
  /// Calls `work` with this device as the thread's own, for libraries that ask CUDA which that is.
  virtual void while_current(const std::function<void()>& work) { work(); }
  /// Tells it from all other GPUs, whatever its number in this process.
  virtual std::string_view uuid() const { return ""; }
  /// For work that another library queued here and then abandoned. All later use of the device, and
  /// any wait that is under way, throws `DeviceError` with the reason.
  virtual void give_up(const std::string& /*reason*/) {}

  /// The name of the library that multiplies matrices of this dtype; empty if there is none.
  virtual std::string_view matmul_library(DType /*dtype*/) const { return ""; }
  /// By that library, or by the CPU's own engine, which alone takes an epilogue.
  virtual void multiply(const Matmul& matmul, const std::byte* a, const std::byte* b,
                        std::byte* result, const Epilogue* epilogue);

  bool is_host() const { return kind == "cpu"; }

  const std::string_view kind;
  const int index;
  /// As users write it: "cpu" or "cuda:0".
  const std::string name;
  const bool has_float64;
  /// No two devices have the same.
  const std::uint8_t serial;
  Registry implementations;
};

/// What a search for one kind of device found.
struct Backend {
  std::vector<Device*> devices{};
  /// Why there are none, if so, as a clause: "libcuda.so.1 was not found".
  std::string problem{};
  /// More lines for `frit::info`, each "name: found (details)" or "name: missing (reason)" and a
  /// newline: one for each device, and one for each library that they use.
  std::string details{};
  /// Unless it is null, it gives such lines for libraries that are too costly to open for nothing.
  std::string (*describe_later)() = nullptr;
};

/// Copies between any two devices.
void copy(Device& to, std::byte* target, Device& from, const std::byte* source, std::int64_t bytes);

}  // namespace frit::runtime
