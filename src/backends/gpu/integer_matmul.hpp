#pragma once

// `runtime::IntegerMatmul` on a GPU, with the CPU's bits.

#include <map>
#include <memory>
#include <mutex>

#include "runtime/quantized.hpp"
#include "runtime/registry.hpp"

namespace frit::gpu {

class Device;
class Dispatch;

/// Several threads may use it at once.
class IntegerMultiplier {
 public:
  explicit IntegerMultiplier(Device& device) : device_(device) {}

  void multiply(const runtime::IntegerMatmul& problem, const runtime::Addresses& at);

 private:
  /// The kernel in which a thread takes so many rows of x, or without a format, the one that rounds
  /// x.
  const Dispatch& dispatch_for(const BlockFormat* format, int rows);

  Device& device_;
  std::mutex mutex_;
  std::map<std::pair<const BlockFormat*, int>, std::shared_ptr<const Dispatch>> built_;
};

}  // namespace frit::gpu
