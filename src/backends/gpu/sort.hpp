#pragma once

// A GPU's radix sort: which kernels of sort_kernels.hpp run, and on what.

#include <map>
#include <memory>
#include <mutex>

#include "backends/gpu/sort_kernels.hpp"
#include "runtime/argsort.hpp"

namespace frit::gpu {

class Device;
class Dispatch;

/// Several threads may use it at once.
class Sorter {
 public:
  struct Memory {
    const std::byte* keys;
    std::byte* order;
    /// Null if they are not wanted.
    std::byte* sorted_keys = nullptr;
  };

  explicit Sorter(Device& device) : device_(device) {}

  static bool takes(const runtime::Argsort& problem);
  /// The keys have so many `bits`, a multiple of 8.
  void sort(const runtime::Argsort& problem, int bits, const Memory& memory);

 private:
  class Run;

  const Dispatch& dispatch_for(SortKernel kernel, DType dtype);

  Device& device_;
  std::mutex mutex_;
  std::map<std::pair<SortKernel, DType>, std::shared_ptr<const Dispatch>> built_;
};

}  // namespace frit::gpu
