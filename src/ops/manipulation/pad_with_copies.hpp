#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "frit/rearranging.hpp"

namespace frit::ops {

/// `pad` in the modes that repeat elements of `x`. The widths are checked, and give `shape`.
Tensor pad_with_copies(const Tensor& x, const Shape& shape,
                       std::span<const std::pair<std::int64_t, std::int64_t>> widths, PadMode mode);

}  // namespace frit::ops
