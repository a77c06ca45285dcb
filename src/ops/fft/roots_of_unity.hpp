#pragma once

#include <cstdint>

#include "frit/tensor.hpp"

namespace frit::ops {

/// `exp(-2 pi i k / order)` as complex128, for int64 `k` from 0 up to the order. Each part is
/// correctly rounded, except within 2^-10 ULP of a tie.
Tensor roots_of_unity(const Tensor& k, std::int64_t order);

/// The int64 numbers from 0 up to `count`, on the CPU, where tables are computed.
Tensor count_on_host(std::int64_t count);

}  // namespace frit::ops
