#pragma once

#include "emulation/metal/controls.hpp"
#include "platform/vendors.hpp"

namespace frit::testing {

using emulation::metal::Controls;

inline Controls& controls() {
  return *platform::Symbol<Controls*()>(platform::open_metal(), "frit_metal_controls")();
}

}  // namespace frit::testing
