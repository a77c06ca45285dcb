#pragma once

// Launches the kernels of attention_source.hpp.

#include <map>
#include <mutex>

#include "backends/cuda/attention_source.hpp"
#include "backends/gpu/dispatch.hpp"
#include "runtime/attention.hpp"

namespace frit::cuda {

/// Several threads may use it at once.
class Attender {
 public:
  static constexpr int kFirstArchitecture = 80;

  /// The instructions for warpgroups are in no other.
  static constexpr int kWarpgroupArchitecture = 90;

  Attender(gpu::Device& device, int architecture)
      : device_(device), has_warpgroups_(architecture == kWarpgroupArchitecture) {}

  static bool takes(const runtime::Attention& problem);
  void attend(const runtime::Attention& problem, const runtime::Addresses& at);

 private:
  class Run;

  const gpu::Dispatch& dispatch_for(const AttentionKernel& kernel);

  gpu::Device& device_;
  bool has_warpgroups_;
  std::mutex mutex_;
  std::map<AttentionKernel, gpu::Dispatch> built_;
};

}  // namespace frit::cuda
