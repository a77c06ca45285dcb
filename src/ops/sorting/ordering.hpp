#pragma once

// The base of all sorting: integer keys for elements, and the order of rows of keys.

#include "frit/tensor.hpp"
#include "runtime/registry.hpp"

namespace frit::ops {

/// Unsigned integers of the size of the real elements, which compare as `sort` says those do.
Tensor order_keys(const Tensor& x, bool descending = false);

/// The first `count` of the int64 positions that put such keys in ascending order along the last
/// axis. Equal keys keep their order.
Tensor first_of_order(const Tensor& keys, std::int64_t count);

/// How their device does that by itself, if it can.
std::optional<runtime::Implementation> own_argsort(const Tensor& keys, std::int64_t count);

/// 0, 1, 2 and so on along the last axis of `x`, with extent 1 on its others.
Tensor positions_along_rows(const Tensor& x);

/// The elements of each row at those positions, which are in range and distinct.
Tensor pick_from_rows(const Tensor& x, const Tensor& positions);

}  // namespace frit::ops
