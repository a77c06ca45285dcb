#pragma once

// A thread's position in the grid, its own memory, and what the threads of a workgroup do together.
// All but the first three functions need a kernel that declares its workgroup.

#include <cstdint>

#include "frit/kernel/array.hpp"

#pragma GCC visibility push(default)
namespace frit::kernel {

/// The most threads that a workgroup may have, and the most memory, on every device.
inline constexpr std::int64_t kMaxGroupSize = 256;
inline constexpr std::int64_t kMaxGroupBytes = std::int64_t{32} << 10;
/// The most memory that a thread's private arrays may have together.
inline constexpr std::int64_t kMaxPrivateBytes = std::int64_t{4} << 10;

/// This thread's int64 index along an axis of the grid. Neighbours along the last axis run side by
/// side, so they should access neighbouring elements.
Value global_index(std::int64_t axis = 0);
/// The grid's extent, as the launch gave it.
Value grid_size(std::int64_t axis = 0);

/// Memory of this thread's own, which values can index. It starts as zeros, and lasts to the end of
/// the branch or the loop's turn that declares it.
Array private_array(const Shape& shape, DType dtype);

/// This thread's index in its workgroup.
Value local_index(std::int64_t axis = 0);
/// Its workgroup's index among all.
Value group_index(std::int64_t axis = 0);
/// The number of workgroups.
Value group_count(std::int64_t axis = 0);
/// A workgroup's extent, as the kernel declared it.
std::int64_t group_size(std::int64_t axis = 0);

/// Memory that the threads of a workgroup share. It starts as zeros. Declare it outside branches
/// and loops.
Array shared_array(const Shape& shape, DType dtype);

/// Waits until all threads of the workgroup are here, and can see what each has stored. It cannot
/// be in a branch or a loop that depends on the thread, and nor can the next three.
void barrier();

/// Gives every thread the sum of the workgroup's values, added in an order that its size fixes.
/// Lines are added lane by lane.
Value group_sum(const Value& x);
/// The same with `minimum`.
Value group_min(const Value& x);
/// The same with `maximum`.
Value group_max(const Value& x);

}  // namespace frit::kernel
#pragma GCC visibility pop
