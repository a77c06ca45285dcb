#pragma once

#include <string_view>

#include "base/dtype.hpp"

namespace frit::ops {

/// Throws if writing such values into the target would make them another kind of number.
inline void check_kind_fits(std::string_view op, DType source, DType target) {
  if (promote(target, decode(0, real_of(source))) == target &&
      (is_complex(target) || !is_complex(source)))
    return;
  fail<TypeError>("{}: a source of {} does not fit a tensor of {}. Convert one with astype.", op,
                  source, target);
}

}  // namespace frit::ops
