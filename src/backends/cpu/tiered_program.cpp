#include "backends/cpu/tiered_program.hpp"

#include <cstdio>
#include <utility>

#include "backends/cpu/host.hpp"
#include "runtime/exit.hpp"

namespace frit::cpu {
namespace {

using runtime::Jit;

// What LLVM takes, in nanoseconds.
constexpr double kCompileTime = 3e6;
constexpr double kCompileTimePerInstruction = 0.1e6;

// Interpreting for the whole compile time first is optimal in the worst case (ski rental). But a
// real kernel that has run for a good part of it is in a loop, so it pays to compile sooner.
constexpr double kPatience = 0.25;

void warn_once(const std::string& problem) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  fmt::print(stderr, "frit: kernels stay interpreted, which is several times slower: {}.\n",
             problem);
}

}  // namespace

TieredProgram::TieredProgram(ir::Program program)
    : program_(std::move(program)),
      unit_(vector_unit()),
      bytecode_(interpreter::to_bytecode(program_, unit_)) {}

TieredProgram::Entry TieredProgram::consider(double nanoseconds) {
  const Jit jit = runtime::settings().jit;
  const double compile_time = kCompileTime + kCompileTimePerInstruction * program_.size();
  const double worth = static_cast<double>(interpreted_) / kPatience + nanoseconds;
  if (jit == Jit::kOff || (jit == Jit::kAuto && worth < compile_time) || runtime::is_exiting())
    return nullptr;
  const auto& [compiler, problem] = compiler_module();
  if (!compiler) {
    warn_once(problem);
    return nullptr;
  }
  const std::lock_guard lock(compiling_);
  if (native_ == nullptr) native_ = (*compiler)->compile(program_, unit_);
  entry_.store(native_->entry(), std::memory_order_release);
  return native_->entry();
}

}  // namespace frit::cpu
