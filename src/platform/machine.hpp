#pragma once

// The machine's processor and its pages of memory.

#include <cstddef>
#include <cstdint>
#include <span>

namespace frit::platform {

/// In rising order.
enum class VectorUnit : std::uint8_t { kBaseline, kAvx2, kAvx512 };

VectorUnit widest_vector_unit();
/// Whether that unit has dot products of four bytes here: VNNI, or Arm's.
bool has_byte_dot_product(VectorUnit unit);
/// How many cores this process may run on.
int usable_cores();
/// How much of the last level of cache this process can count on.
std::int64_t last_cache_bytes();

inline constexpr std::size_t kHugePage = std::size_t{2} << 20;
std::size_t page_size();

/// Fresh pages that start at a multiple of `kHugePage`, and are huge ones where the system allows.
/// Null if there is no memory.
std::byte* map_huge_pages(std::size_t bytes);
void unmap_pages(std::byte* start, std::size_t bytes);
/// Frees the whole pages within a part of a mapping. They stay mapped, and lose their content.
void discard_pages(std::span<std::byte> part);
/// Gives the C heap's free pages back to the system. glibc keeps them until it is asked.
void trim_heap();

}  // namespace frit::platform
