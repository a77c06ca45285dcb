#pragma once

// Errors that depend on values. They are raised on evaluation, so an op that checks stays lazy.

#include <string_view>

#include "frit/tensor.hpp"

namespace frit::ops {

/// The int64 positions, once evaluation has seen that none is negative. Otherwise that throws
/// `ValueError`. In the message, `{}` may stand for the first such position's place, and then for
/// their number. `explain` shows the subject, which is a literal.
Tensor checked_positions(const Tensor& positions, const char* subject, std::string_view message);

/// `x`, once evaluation has seen that all of `holds` is true.
Tensor required(const Tensor& x, const Tensor& holds, const char* subject,
                std::string_view message);

}  // namespace frit::ops
