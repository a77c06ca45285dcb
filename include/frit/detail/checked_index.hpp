#pragma once

// For the public templates that hold lists. None of this is for users.

#include <cstddef>
#include <string_view>

#pragma GCC visibility push(default)
namespace frit::detail {

/// Returns `index`, or throws `IndexError` unless it is below `size`.
std::size_t checked_index(std::string_view op, std::size_t index, std::size_t size);

}  // namespace frit::detail
#pragma GCC visibility pop
