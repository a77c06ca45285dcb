#pragma once

#include <vector>

namespace frit::io {

/// Tells the lists among the types that a `MetadataValue` holds.
template <typename Held>
inline constexpr bool kIsList = false;
template <typename Item>
inline constexpr bool kIsList<std::vector<Item>> = true;

}  // namespace frit::io
