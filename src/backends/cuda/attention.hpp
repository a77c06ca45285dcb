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

  explicit Attender(gpu::Device& device) : device_(device) {}

  static bool takes(const runtime::Attention& problem);
  void attend(const runtime::Attention& problem, const runtime::Addresses& at);

 private:
  class Run;

  const gpu::Dispatch& dispatch_for(const AttentionKernel& kernel);

  gpu::Device& device_;
  std::mutex mutex_;
  std::map<AttentionKernel, gpu::Dispatch> built_;
};

}  // namespace frit::cuda
