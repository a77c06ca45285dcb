#pragma once

// `runtime::IntegerMatmul` on a GPU, with the CPU's bits.

#include <map>
#include <memory>
#include <mutex>

#include "backends/gpu/integer_kernels.hpp"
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
  const Dispatch& dispatch_for(const IntegerKernel& kernel);

  Device& device_;
  std::mutex mutex_;
  std::map<IntegerKernel, std::shared_ptr<const Dispatch>> built_;
};

}  // namespace frit::gpu
