#pragma once

// What all the draws of `frit::random` share.

#include <initializer_list>
#include <string_view>

#include "frit/elementwise.hpp"
#include "frit/random.hpp"

namespace frit::random {

/// A counter for each element of a draw, and the seed without axes. Both are uint64.
struct Counters {
  Tensor counter, seed;
};

/// Moves the generator on, so a draw makes all its other checks first. The dtype is the one that
/// the device must hold.
Counters take_counters(std::string_view op, const Shape& shape, DType dtype,
                       const Options& options);

/// A uint64 from 0 up to and including `most` for each counter.
Tensor integers_up_to(const Counters& counters, const Tensor& most);

/// Standard Gumbel noise for each counter.
Tensor gumbel_noise(const Counters& counters, DType dtype);

/// Throws if a parameter of a discrete distribution is being differentiated.
void refuse_gradient(std::string_view op, const Operand& parameter);

/// Where a draw with parameters goes.
struct Placement {
  /// Checks that the parameters are real, are on one device, and broadcast to the shape.
  Placement(std::string_view op, std::initializer_list<Operand> parameters, const Shape& given,
            const Options& given_options);

  /// A parameter as a tensor of that dtype, on the draw's device.
  Tensor tensor_of(const Operand& parameter, DType dtype) const;

  Shape shape;
  /// What the parameters that are floating-point tensors promote to, or else the default dtype.
  DType floats;
  /// With a device.
  Options options;
};

}  // namespace frit::random
