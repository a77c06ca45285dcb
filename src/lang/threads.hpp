#pragma once

// The statements of a whole kernel, on IR values. frit's own kernels use them directly, and users'
// (frit::kernel) through functions of the same names, which add tensors' dtypes and checks.
// Positions have the trace's position type.

#include <functional>
#include <optional>

#include "lang/value.hpp"

namespace frit::lang {

/// This thread's number in its workgroup, and that workgroup's in the launch.
Value local_index();
Value group_index();

/// Waits until all threads of the workgroup are here, and their stores can be seen.
void barrier();

/// Runs `body` only where the condition holds.
void when(Value condition, const std::function<void()>& body);
/// `for (i = begin; i < end; i += step) body(i)`
void loop(Value begin, Value end, int step, const std::function<void(Value)>& body);
/// A loop from 0 that is unrolled, so an array that its counter indexes can stay in registers.
void repeat(int count, const std::function<void(Value)>& body);

/// Elements along one axis. Nothing checks their bounds.
struct Array {
  /// From `at`, to store in: `array.at(i) = value`.
  struct ElementRef {
    void operator=(Value value) &&;  // NOLINT(misc-unconventional-assign-operator)
    ir::Id memory, position, condition;
  };

  /// With a condition, these two touch memory only where it holds. Elsewhere a load gives 0.
  Value load(Value position, std::optional<Value> condition) const;
  ElementRef at(Value position, std::optional<Value> condition = {}) const;
  Value operator[](Value position) const { return load(position, {}); }
  /// Adds an integer in one step, where the condition holds.
  void add_atomically(Value position, Value amount, Value condition) const;

  ir::Id memory;
};

/// Memory of a thread, and of a workgroup. Unlike a user's, it starts out unspecified.
Array private_array(int count, DType dtype);
Array shared_array(int count, DType dtype);

}  // namespace frit::lang
