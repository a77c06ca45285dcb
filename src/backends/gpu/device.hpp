#pragma once

// What all GPUs share. A back end adds memory, copies, and a way to build and launch source text.

#include <limits>
#include <memory>
#include <span>

#include "backends/gpu/integer_matmul.hpp"
#include "backends/gpu/sort.hpp"
#include "backends/gpu/source.hpp"
#include "runtime/device.hpp"

namespace frit::gpu {

/// A built `Source`. Several threads may launch it at once, and it may be destroyed while launches
/// of it are waiting to run.
class Function {
 public:
  virtual ~Function() = default;
  /// Queues `groups` workgroups of the source's size, at most 2^31 - 1 of them. There is a
  /// value for each of the source's parameters, in its low bytes; a buffer's is an address within
  /// a block of the device's allocator.
  virtual void launch(std::span<const Bits> values, std::int64_t groups) = 0;
};

/// What kernels must know about a device.
struct Abilities {
  bool float64 = true;
  /// Whether its float32 division and square root are correctly rounded. If not, kernels bring
  /// their own.
  bool exact_division = true;
  /// The workgroup memory that a kernel may use, which is at least `ir::kLeastSharedBytes`.
  std::int64_t shared_bytes = 0;
  /// The room for a kernel's parameters.
  std::int64_t parameter_bytes = 0;
  /// Of one launch. Metal and AMD's OpenCL count them in 32 bits.
  std::int64_t most_threads = std::numeric_limits<std::uint32_t>::max();
  /// Whether it pays to build several kernels at once, on several threads.
  bool builds_in_parallel = false;
  /// See `ir::GpuTarget`.
  std::size_t atomic_bytes = 4;
};

/// Its `MemorySource` half is called by the allocator alone, one call at a time. `release` must not
/// throw, and work that uses the block may still be waiting.
class Device : public runtime::Device, protected runtime::MemorySource {
 public:
  Device(std::string_view own_kind, int own_index, const Dialect& own_dialect,
         const Abilities& own_abilities);

  runtime::CachingAllocator& allocator() final { return allocator_; }
  std::shared_ptr<runtime::Executable> prepare(const ir::Kernel& kernel) final;
  std::shared_ptr<runtime::Executable> prepare(const ir::GridKernel& kernel) final;
  std::shared_ptr<runtime::Executable> prepare(const runtime::SourceKernel& kernel) final;

  bool batches_launches() const final { return dialect.batch_head != nullptr; }

  /// Throws `DeviceError`, with the compiler's log, if that fails.
  virtual std::unique_ptr<Function> build(const Source& source) = 0;

  /// Whether this process is a fork of the one that found the device. Drivers fail or hang there.
  bool is_inherited() const;
  /// Throws `DeviceError` if so. A back end calls it before it calls its driver.
  void check_not_inherited() const;

  const Dialect& dialect;
  const Abilities abilities;
  Sorter sorter{*this};

 private:
  runtime::CachingAllocator allocator_;
  IntegerMultiplier integer_multiplier_{*this};
  int forks_at_start_;
};

}  // namespace frit::gpu
