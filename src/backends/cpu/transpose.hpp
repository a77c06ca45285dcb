#pragma once

#include <cstddef>
#include <cstdint>

namespace frit::cpu {

/// `target[row][column] = source[column][row]`, for elements of 1, 2, 4 or 8 bytes. A pitch is the
/// number of elements from one row of its array to the next.
void transpose(std::size_t element_size, const void* source, std::int64_t source_pitch,
               std::int64_t rows, std::int64_t columns, void* target, std::int64_t target_pitch);

}  // namespace frit::cpu
