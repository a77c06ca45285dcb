#pragma once

// The IR's lower level for GPUs: one thread's program, which workgroups of threads run.

#include <cstdint>
#include <functional>

#include "ir/core/builder.hpp"

namespace frit::ir {

/// The size of frit's own workgroups, and the limit for users'. Workgroups form a 1-D grid.
inline constexpr int kGroupSize = 256;
/// The workgroup memory that every device must have. No kernel needs more.
inline constexpr std::int64_t kLeastSharedBytes = std::int64_t{32} << 10;
/// The most that a thread moves with one instruction.
inline constexpr std::size_t kWideBytes = 16;

/// The most points for 32-bit positions, which run a little past their ends before they are
/// clamped.
inline constexpr std::int64_t kMostFor32Bits = (std::int64_t{1} << 31) - (1 << 16);

/// The thread's global index.
Id emit_thread_in_grid(Builder& builder);

/// Calls `body` with a counter below `count`, in a loop that compilers unroll.
void emit_repeat(Builder& builder, int count, const std::function<void(Id)>& body);

/// `op` is `kPrivateArray` or `kSharedArray`.
Id emit_array(Builder& builder, Op op, DType type, int count);

/// `position / divisor` and `position % divisor`, for a power of two and no negative position.
std::array<Id, 2> emit_split(Builder& builder, Id position, int divisor);

/// The position, or the last one before `end` if it is past that.
Id emit_clamp(Builder& builder, Id position, Id end);

}  // namespace frit::ir
