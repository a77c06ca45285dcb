#pragma once

// `vmap` calls its function once, for one example. A draw there has to know which, to take that
// example's own part of the stream.

#include <cstdint>
#include <functional>

#include "frit/tensor.hpp"
#include "runtime/device.hpp"

namespace frit::ops {

/// While one is alive, this thread builds the work of one of `count` examples. They nest.
class VmapScope {
 public:
  /// Gives what stands for one example of a batch, which has them along its first axis.
  using Unbatch = std::function<Tensor(const Tensor& batch)>;

  VmapScope(std::int64_t count, Unbatch unbatch);
  ~VmapScope();
  VmapScope(const VmapScope&) = delete;
  VmapScope& operator=(const VmapScope&) = delete;

  /// How many examples all the open scopes have together. Outside any, it is 1.
  static std::uint64_t examples();
  /// Which of those this is, as a uint64 without axes. The innermost scope counts fastest. Outside
  /// any, it is undefined.
  static Tensor position(runtime::Device& device);

 private:
  std::int64_t count_;
  Unbatch unbatch_;
  const VmapScope* outer_;
};

}  // namespace frit::ops
