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

/// A scheduled program that is interpreted until compiling it pays, and on while it is compiled in
/// the background. Both tiers give the same bits, so a launch may change tiers between its shares.
class TieredProgram {
 public:
  using Entry = llvm_backend::NativeCode::Entry;

  explicit TieredProgram(ir::Program program);

  const ir::Program& program() const { return code_->program; }

  /// The machine code, or null to interpret.
  Entry compiled() const {
    return runtime::settings().jit == runtime::Jit::kOff
               ? nullptr
               : code_->entry.load(std::memory_order_acquire);
  }

  /// The same for a new launch, whose time in the interpreter is estimated in `nanoseconds`.
  Entry choose_tier(double nanoseconds) {
    const Entry entry = compiled();
    return entry != nullptr ? entry : consider(nanoseconds);
  }

  /// Counts time that the interpreter did take.
  void add_interpreted_time(std::int64_t nanoseconds) { interpreted_ += nanoseconds; }

  interpreter::SpareFrame make_spare_frame() const { return interpreter::SpareFrame(bytecode_); }

  void run(Entry entry, const Bits* arguments, interpreter::SpareFrame* spare = nullptr) const {
    entry != nullptr ? entry(arguments) : interpreter::run(bytecode_, arguments, spare);
  }

 private:
  /// What the background shares with it.
  struct Code {
    Code(ir::Program own_program, runtime::VectorUnit own_unit)
        : program(std::move(own_program)), unit(own_unit) {}
    Entry compile();

    ir::Program program;
    runtime::VectorUnit unit;
    std::atomic<Entry> entry = nullptr;
    std::mutex compiling;
    std::unique_ptr<llvm_backend::NativeCode> native;
  };

  Entry consider(double nanoseconds);

  std::shared_ptr<Code> code_;
  interpreter::Bytecode bytecode_;
  std::atomic<std::int64_t> interpreted_ = 0;
  std::atomic<bool> is_queued_ = false;
};

}  // namespace frit::cpu
