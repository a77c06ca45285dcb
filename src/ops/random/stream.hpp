#pragma once

// Draws for an operation that computes them where it needs them.

#include "frit/random.hpp"
#include "runtime/device.hpp"

namespace frit::ops {

/// A part of a generator's stream: the counter of its first draw, as a uint64 without axes, and the
/// seed. Under `vmap`, the batch's elements take their parts in turn.
struct Draws {
  Tensor first;
  std::uint64_t seed = 0;
};
Draws take_draws(const random::Generator& generator, std::uint64_t count, runtime::Device& device);

/// What `random::uniform` gives in float32, for uint64 counters and a uint64 seed without axes.
Tensor uniform_at(const Tensor& counters, const Tensor& seed);

}  // namespace frit::ops
