#pragma once

// `vmap` calls its function once, for one element of the batch. A random draw there has to know
// which, to take that element's own part of the stream.

#include <cstdint>
#include <functional>

#include "frit/tensor.hpp"
#include "runtime/device.hpp"

namespace frit::ops {

/// While one is alive, this thread builds the work of one element of a batch of `count`. They nest.
class VmapScope {
 public:
  /// Gives a tracer for one element of a batch, which lies along its first axis.
  using Unbatch = std::function<Tensor(const Tensor& batch)>;

  VmapScope(std::int64_t count, Unbatch unbatch);
  ~VmapScope();
  VmapScope(const VmapScope&) = delete;
  VmapScope& operator=(const VmapScope&) = delete;

  /// The product of the counts of all the open scopes. Outside any, it is 1.
  static std::uint64_t batch_size();
  /// Which element of all those this is, as a uint64 without axes. The innermost scope counts
  /// fastest. Outside any, it is undefined.
  static Tensor position(runtime::Device& device);

 private:
  std::int64_t count_;
  Unbatch unbatch_;
  const VmapScope* outer_;
};

}  // namespace frit::ops
