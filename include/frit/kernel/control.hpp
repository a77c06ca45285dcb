#pragma once

// Branches and loops on a kernel's values. C++'s own `if` and `for` run while the kernel is
// traced, so they suit what is known by then, and unroll.
//
// Each body is called once. A value that is made in it cannot be used after it, and of what was
// declared before it, it can assign only to a `Variable`.

#include <cstdint>
#include <functional>
#include <utility>

#include "frit/kernel/value.hpp"

#pragma GCC visibility push(default)
namespace frit::kernel {

/// `if (condition) then(); else otherwise();`
void when(const Operand& condition, const std::function<void()>& then,
          const std::function<void()>& otherwise = nullptr);

/// `for (int64 i = begin; i < end; i += step) body(i);` A plain negative step counts down while
/// `i > end`. A step that is a value must be positive, or the body never runs.
void loop(const Operand& begin, const Operand& end, const Operand& step,
          const std::function<void(const Value&)>& body);
/// The same with a step of 1.
inline void loop(const Operand& begin, const Operand& end,
                 const std::function<void(const Value&)>& body) {
  loop(begin, end, 1, body);
}
/// The same from 0.
inline void loop(const Operand& end, const std::function<void(const Value&)>& body) {
  loop(0, end, 1, body);
}

/// `while (condition()) body();`
void loop_while(const std::function<Value()>& condition, const std::function<void()>& body);

/// Leaves the loop that it is directly in, if the condition holds.
void break_if(const Operand& condition);

/// The halves of the functions above, for languages that have no need of callbacks. Not for users.
namespace detail {

/// Each gives the block that `end_block` takes.
std::uint64_t begin_when(const Operand& condition);
std::uint64_t begin_otherwise();
std::uint64_t begin_loop();
std::pair<std::uint64_t, Value> begin_counted_loop(const Operand& begin, const Operand& end,
                                                   const Operand& step);
void end_block(std::uint64_t block);

/// Equal for two handles on one value, and 0 for every value whose block has ended.
std::uintptr_t identity_of(const Tensor& x);

}  // namespace detail
}  // namespace frit::kernel
#pragma GCC visibility pop
