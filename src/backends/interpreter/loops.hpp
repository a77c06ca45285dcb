#pragma once

// The interpreter's arithmetic: one SIMD loop for each operation and dtype.

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/core/program.hpp"
#include "runtime/settings.hpp"

namespace frit::interpreter {

/// Loops work in whole chunks of this many lanes, so they need no scalar remainder.
inline constexpr std::int64_t kChunk = ir::kReduceLanes;

/// An operand of a loop. A uniform one is a single chunk with a stride of 0.
struct Input {
  const std::byte* data = nullptr;
  std::size_t stride = 0;  ///< In bytes, from chunk to chunk.
};
using Inputs = std::array<Input, 3>;

/// Computes `chunks` chunks; the result overlaps no source.
using Loop = void (*)(std::byte* result, const Inputs& inputs, std::int64_t chunks);

struct Loops {
  Loop tile = nullptr;
  /// Computes one value, and ignores the strides and the number of chunks.
  Loop single = nullptr;
};

/// The loops of an arithmetic instruction whose last operand has the type `from`.
Loops arithmetic_loops(ir::Op op, DType from, DType to, runtime::VectorUnit unit);

/// A loop that combines each chunk of its one source into the same chunk, the result.
Loop accumulation_loop(ir::Op combine, DType type, runtime::VectorUnit unit);

}  // namespace frit::interpreter
