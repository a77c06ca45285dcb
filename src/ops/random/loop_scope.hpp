#pragma once

// A loop calls its body once, for all steps. A draw there counts from a tracer, which the loop
// carries and moves on at each step. So the steps get the numbers that an unrolled loop would.

#include <cstdint>
#include <vector>

#include "frit/random.hpp"
#include "frit/tensor.hpp"
#include "ops/random/stream.hpp"
#include "runtime/device.hpp"

namespace frit::ops {

/// While one is alive, this thread builds one step of a loop. They nest.
class LoopScope {
 public:
  /// What one step draws from one generator.
  struct Stream {
    random::Generator generator;
    /// A tracer for the counter of the step's first draw.
    Tensor first;
    std::uint64_t count = 0;
  };

  /// The serial is that of the loop's tracers. The list gets the streams that the step uses.
  LoopScope(std::uint64_t serial, std::vector<Stream>& streams);
  ~LoopScope();
  LoopScope(const LoopScope&) = delete;
  LoopScope& operator=(const LoopScope&) = delete;

  /// Sets so many draws aside, in the innermost loop's step or else in the generator.
  static Draws reserve(random::Generator generator, std::uint64_t count, runtime::Device& device);

 private:
  std::uint64_t serial_;
  std::vector<Stream>& streams_;
  LoopScope* outer_;
};

}  // namespace frit::ops
