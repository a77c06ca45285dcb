#pragma once

// Convolutions by cuDNN.

#include <memory>
#include <mutex>

#include "backends/cuda/cudnn.hpp"
#include "runtime/cache.hpp"
#include "runtime/convolution.hpp"

namespace frit::cuda {

/// One device's cuDNN handle, and the engines chosen so far. Several threads may use it at once.
class Convolver {
 public:
  explicit Convolver(Context& context) : context_(context) {}

  /// Whether cuDNN is there, and has an engine for it that gives the same bits on every run.
  bool takes(const runtime::Convolution& convolution);

  /// Its working memory comes from the allocator.
  void convolve(const runtime::Convolution& convolution, const std::byte* a, const std::byte* b,
                std::byte* result, runtime::CachingAllocator& allocator);

 private:
  /// In words of keys, which is about 500 convolutions.
  static constexpr std::size_t kCacheCapacity = 10'000;

  std::shared_ptr<Operation> operation_for(const runtime::Convolution& convolution);

  Context& context_;
  runtime::Cache<Operation> operations_{kCacheCapacity};
  /// Guards the handle and the operations.
  std::mutex mutex_;
  DnnHandle handle_ = nullptr;
};

}  // namespace frit::cuda
