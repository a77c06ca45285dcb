#include "backends/cpu/tiered_program.hpp"

#include <cstdio>
#include <new>
#include <utility>

#include "backends/cpu/host.hpp"
#include "runtime/background.hpp"
#include "runtime/exit.hpp"
#include "runtime/timeline.hpp"

namespace frit::cpu {
namespace {

using runtime::Jit;

// What LLVM takes, in nanoseconds.
constexpr double kCompileTime = 3e6;
constexpr double kCompileTimePerInstruction = 0.1e6;

// Interpreting for the whole compile time first is optimal in the worst case (ski rental). But a
// real kernel that has run for a good part of it is in a loop, so it pays to compile sooner.
constexpr double kPatience = 0.25;

void warn_once(std::string_view problem) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  fmt::print(stderr, "frit: kernels stay interpreted, which is several times slower: {}.\n",
             problem);
}

}  // namespace

TieredProgram::TieredProgram(ir::Program program)
    : code_(std::make_shared<Code>(std::move(program), vector_unit())),
      bytecode_(interpreter::to_bytecode(code_->program, code_->unit)) {}

TieredProgram::Entry TieredProgram::Code::compile() {
  const runtime::Doing compiling_for_profiles(runtime::Activity::kCompiling);
  const auto& [compiler, problem] = compiler_module();
  if (!compiler) {
    warn_once(problem);
    return nullptr;
  }
  const std::lock_guard lock(compiling);
  if (native == nullptr) native = (*compiler)->compile(program, unit);
  entry.store(native->entry(), std::memory_order_release);
  return native->entry();
}

TieredProgram::Entry TieredProgram::consider(double nanoseconds) {
  const Jit jit = runtime::settings().jit;
  if (jit == Jit::kOff || runtime::is_exiting()) return nullptr;
  if (jit == Jit::kAlways) return code_->compile();
  const double compile_time = kCompileTime + kCompileTimePerInstruction * program().size();
  if (static_cast<double>(interpreted_) / kPatience + nanoseconds < compile_time) return nullptr;
  if (is_queued_.exchange(true)) {
    runtime::resume_background_work();
    return nullptr;
  }
  const auto compile = [wanted = std::weak_ptr(code_)] {
    try {
      if (const std::shared_ptr<Code> code = wanted.lock()) code->compile();
    } catch (const std::exception& error) {
      warn_once(error.what());
    }
  };
  try {
    runtime::run_in_background(compile);
  } catch (const std::bad_alloc&) {
    is_queued_ = false;  // The caller may be half way through a change in place.
  }
  return nullptr;
}

}  // namespace frit::cpu
