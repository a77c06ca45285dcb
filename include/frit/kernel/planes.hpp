#pragma once

// What the threads of a *plane* do together. That is a run of 32 neighbours in a workgroup, whose
// size must be a multiple of 32. On CUDA a plane is a warp, and passes its values in registers.
// Other devices pass them through workgroup memory, and give the same bits.
//
// Like `barrier`, all but the first must be reached by the whole workgroup. But they order no
// stores. Lines are taken lane by lane.

#include <cstdint>

#include "frit/kernel/value.hpp"

#pragma GCC visibility push(default)
namespace frit::kernel {

/// The threads of a plane, on every device.
inline constexpr std::int64_t kPlaneSize = 32;

/// This thread's int64 index in its plane.
Value plane_index();

/// The value of the plane's thread with that index, modulo 32. Each thread may name another.
Value plane_shuffle(const Value& x, const Operand& index);

/// Gives every thread the sum of its plane's values. The upper half is added onto the lower until
/// one is left.
Value plane_sum(const Value& x);
/// The same with `minimum`.
Value plane_min(const Value& x);
/// The same with `maximum`.
Value plane_max(const Value& x);

/// The sum of the plane's values up to this thread's own, in five rounds that each add what lies
/// twice as far back.
Value plane_inclusive_sum(const Value& x);
/// That of the thread before this one, or 0.
Value plane_exclusive_sum(const Value& x);

/// A uint32 whose bit i tells whether the bool holds for the plane's thread i.
Value plane_ballot(const Value& condition);
/// Whether the bool holds for any of the plane's threads.
Value plane_any(const Value& condition);
/// Whether it holds for all of them.
Value plane_all(const Value& condition);

}  // namespace frit::kernel
#pragma GCC visibility pop
