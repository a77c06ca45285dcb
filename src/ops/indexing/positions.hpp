#pragma once

#include "tensor/internals.hpp"

namespace frit::ops {

/// Each element's row-major position in the shape, on the device of `like`.
inline Tensor positions_in(const Tensor& like, const Shape& shape) {
  return tensor::wrap(graph::make_iota(tensor::node_of(like).device, shape));
}

/// Counts from 0 up to `extent` along one axis, with the rank and the device of `like`.
inline Tensor positions_along(const Tensor& like, std::size_t axis, std::int64_t extent) {
  return positions_in(like, with_extent(Shape::filled(like.shape().size(), 1), axis, extent));
}

}  // namespace frit::ops
