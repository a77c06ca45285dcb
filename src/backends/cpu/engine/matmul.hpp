#pragma once

// Matmuls on all threads.

#include "backends/cpu/engine/pieces.hpp"
#include "backends/cpu/engine/product.hpp"
#include "base/shape.hpp"
#include "runtime/matmul.hpp"

namespace frit::cpu {

/// Products of one shape, whose results lie one below the other.
struct Batch {
  Product first;
  /// The batch's axes, and each operand's strides along them in bytes.
  Shape extents{};
  Strides left{}, right{};

  /// Adds a last axis, which is merged with the one before if it can be.
  void add_axis(std::int64_t extent, std::int64_t left_stride, std::int64_t right_stride);
  std::int64_t count() const { return element_count(extents); }
  Product operator[](std::int64_t item) const;
  double time(const Microkernels& kernels) const;
};

void multiply(const Microkernels& kernels, const Batch& batch, const Output& output);

/// For float32, float64 and the integers of 32 and 64 bits. The operands may have any strides.
void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
              std::byte* result, const runtime::Epilogue* epilogue);

/// The right operand's, if a loop keeps them. Otherwise their `data` is null.
Panels kept_panels(const Microkernels& kernels, const Product& product);

/// Matrices that are too small to fill a tile's lanes, which then hold different matrices.
bool are_small(const Microkernels& kernels, const Batch& batch);
void multiply_small(const Microkernels& kernels, const Batch& batch, const Output& output);

}  // namespace frit::cpu
