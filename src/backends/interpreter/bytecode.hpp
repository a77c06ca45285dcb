#pragma once

// A scheduled program for the interpreter: a frame slot per value, and a loop per instruction.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backends/interpreter/loops.hpp"
#include "base/borrowed.hpp"
#include "runtime/scratch.hpp"

namespace frit::interpreter {

/// The lanes per iteration: enough to amortise dispatch, and few enough for values to stay in L1.
inline constexpr std::int64_t kTile = 512;

inline constexpr std::uint32_t kNowhere = ~std::uint32_t{0};

struct Command {
  ir::Instruction instruction;
  /// The size of the instruction's type.
  std::uint32_t size = 0;
  /// Its value's offset in the frame. That holds one word, or a tile if the value varies.
  std::uint32_t slot = kNowhere;
  /// For a uniform value that lanes use, the offset of a chunk of copies of it.
  std::uint32_t copies = kNowhere;
  /// For control flow, the command after which a jump continues.
  ir::Id target = ir::kNone;
  /// For a load, whether nothing writes to its buffer, so that the lanes need not be copied.
  bool may_alias = false;
  Loop loop = nullptr;
  /// For an accumulation, a fold or an atomic, what combines two single values.
  Loop combine = nullptr;
};

struct Bytecode {
  std::vector<Command> commands;
  std::vector<ir::Table> tables;
  std::size_t frame_size = 0;
};

Bytecode to_bytecode(const ir::Program& program, runtime::VectorUnit unit);

/// Working memory for a launch's threads to share if the heap has none for them. So a launch cannot
/// fail once it has begun, which matters if it is working in place.
struct SpareFrame {
  explicit SpareFrame(const Bytecode& code);

  Borrowed<runtime::Scratch, SpareFrame> scratch;
  std::byte* frame;
  std::mutex mutex;
};

/// `spare` may be null.
void run(const Bytecode& code, const Bits* arguments, SpareFrame* spare);

}  // namespace frit::interpreter
