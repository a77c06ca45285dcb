#pragma once

#include <string_view>

#include "backends/gpu/source.hpp"
#include "backends/metal/objc.hpp"

namespace frit::metal {

/// Or a later one, by what its compiler knows. It needs an autorelease pool.
bool has_macos_15();

/// The compute pipeline for the source's function called `gpu::kEntryName`. Throws `DeviceError`
/// with `name` and the compiler's log. macOS keeps compiled code on disk itself, so frit does not.
Owned compile(Id device, const gpu::Source& source, std::string_view name);

}  // namespace frit::metal
