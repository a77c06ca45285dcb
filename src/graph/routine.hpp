#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "base/ref.hpp"
#include "runtime/device.hpp"

namespace frit::graph {

class Node;
inline constexpr std::size_t kMaxInputs = 3;
using Inputs = std::array<Ref<Node>, kMaxInputs>;

/// Work that is no kernel of frit's, such as a call to a vendor's library. It never changes, and no
/// plan depends on it, so a new one costs nothing.
class Routine : public Counted {
 public:
  /// For `frit::explain`: "convolution by oneDNN".
  virtual std::string describe() const = 0;

  /// The inputs and the result are contiguous, in the device's memory, and none is empty.
  virtual void run(runtime::Device& device, std::span<const std::byte* const> inputs,
                   std::byte* result) const = 0;

  /// Whether `frit::stats` counts it as a launch.
  virtual bool is_launch() const { return true; }

  /// The results for `count` examples, along a new first axis. The inputs that `is_batched` marks
  /// have that axis too, and the others are the same for all examples.
  virtual Ref<Node> batched(const Inputs& inputs, std::array<bool, kMaxInputs> is_batched,
                            std::int64_t count) const = 0;
};

}  // namespace frit::graph
