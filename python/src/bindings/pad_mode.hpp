#pragma once

#include "conversion/arguments.hpp"
#include "frit/rearranging.hpp"

namespace frit::python {

using PadModeName = Hinted<"Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap']">;

inline PadMode to_pad_mode(std::string_view op, std::string_view keyword, nb::handle name) {
  return choose<PadMode>(op, keyword, name,
                         {{"constant", PadMode::kConstant},
                          {"edge", PadMode::kEdge},
                          {"reflect", PadMode::kReflect},
                          {"symmetric", PadMode::kSymmetric},
                          {"wrap", PadMode::kWrap}});
}

}  // namespace frit::python
