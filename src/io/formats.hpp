#pragma once

// Tells a file's format from its first bytes.

#include <cstdint>

#include "platform/file.hpp"

namespace frit::io {

enum class Format : std::uint8_t { kNpy, kNpz, kSafetensors, kIndex, kGguf };

/// For any other file it throws `ValueError`, and says what that seems to be.
Format format_of(const platform::InputFile& file);

}  // namespace frit::io
