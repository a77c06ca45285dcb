#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "backends/interpreter/bytecode.hpp"
#include "backends/llvm/compiler.hpp"

namespace frit::cpu {

// Rough speeds of compiled code, in nanoseconds. They only steer threads and tiers.
inline constexpr double kTimePerCost = 0.015;
inline constexpr double kTimePerByte = 0.02;
inline constexpr double kInterpreterSlowdown = 5;

/// Threads get multiples of this many lanes, so that each starts on a cache line.
inline constexpr std::int64_t kLaneGrain = 64;

/// Lanes go across rows that are shorter than this, so such strides are worth code of their own.
inline constexpr std::int64_t kShortRow = 8;

/// A scheduled program that is interpreted until compiling it pays. Both tiers give the same bits.
class TieredProgram {
 public:
  using Entry = llvm_backend::NativeCode::Entry;

  explicit TieredProgram(ir::Program program);

  const ir::Program& program() const { return program_; }

  /// The machine code, or null to interpret. `nanoseconds` estimates the interpreter's time.
  Entry choose_tier(double nanoseconds) {
    const Entry entry = entry_.load(std::memory_order_acquire);
    return entry != nullptr && runtime::settings().jit != runtime::Jit::kOff
               ? entry
               : consider(nanoseconds);
  }

  /// Counts time that the interpreter did take.
  void add_interpreted_time(std::int64_t nanoseconds) { interpreted_ += nanoseconds; }

  void run(Entry entry, const Bits* arguments) const {
    entry != nullptr ? entry(arguments) : interpreter::run(bytecode_, arguments);
  }

 private:
  Entry consider(double nanoseconds);

  ir::Program program_;
  runtime::VectorUnit unit_;
  interpreter::Bytecode bytecode_;
  std::atomic<std::int64_t> interpreted_ = 0;
  std::atomic<Entry> entry_ = nullptr;
  std::mutex compiling_;
  std::unique_ptr<llvm_backend::NativeCode> native_;
};

}  // namespace frit::cpu
