// From a scheduled program to loaded machine code: LLVM's passes, the disk cache and ORC.

#include "backends/llvm/compiler.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

#include <map>
#include <mutex>
#include <type_traits>

#include "backends/llvm/code.hpp"
#include "platform/vendors.hpp"

namespace frit::llvm_backend {
namespace {

using runtime::VectorUnit;

// The schedule has vectorised and hoisted already. These passes only tidy its address arithmetic.
constexpr const char* kPasses = "sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm)";

// Every kernel is built under this name, so that equal programs give equal cache entries. The zeros
// become a serial number when it is loaded.
constexpr std::string_view kEntryName = "frit_kernel_0000000000000000";

constexpr std::uint64_t kLoadsBetweenSweeps = 256;

template <auto kDispose>
struct Disposer {
  void operator()(auto* object) const { kDispose(object); }
};
template <typename Reference, auto kDispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Reference>, Disposer<kDispose>>;

std::string take(char* message) { return Owned<char*, LLVMDisposeMessage>(message).get(); }

[[noreturn]] void fail_to_compile(std::string_view cause) {
  fail<DeviceError>("LLVM could not build a kernel: {}. FRIT_JIT=off avoids the compiler.", cause);
}

void check(LLVMErrorRef error) {
  if (error == nullptr) return;
  fail_to_compile(Owned<char*, LLVMDisposeErrorMessage>(LLVMGetErrorMessage(error)).get());
}

struct TargetMachine {
  std::string description;
  Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine> machine;
};

/// The host, less the vector units above `unit`. Taking away a feature takes those built on it too.
TargetMachine make_target(VectorUnit unit) {
  const std::string triple = take(LLVMGetDefaultTargetTriple());
  const std::string cpu = take(LLVMGetHostCPUName());
  std::string features = take(LLVMGetHostCPUFeatures());
  if (triple.starts_with("x86") && unit != VectorUnit::kAvx512) {
    features += unit == VectorUnit::kAvx2 ? ",-avx512f" : ",-avx";
  }
  LLVMTargetRef target = nullptr;
  char* error = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &target, &error) != 0) fail_to_compile(take(error));
  constexpr auto kLevel = LLVMCodeGenLevelDefault;
  constexpr auto kRelocation = LLVMRelocPIC;
  constexpr auto kModel = LLVMCodeModelSmall;
  return {fmt::format("LLVM {} {} {} {} {} {} {} {}\n", LLVM_VERSION_STRING, triple, cpu, features,
                      kPasses, int{kLevel}, int{kRelocation}, int{kModel}),
          decltype(TargetMachine::machine)(LLVMCreateTargetMachine(
              target, triple.c_str(), cpu.c_str(), features.c_str(), kLevel, kRelocation, kModel))};
}

std::string build_object(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  char* message = nullptr;
  const bool invalid = LLVMVerifyModule(module, LLVMReturnStatusAction, &message) != 0;
  if (const std::string text = take(message); invalid) internal_error(text);
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  check(LLVMRunPasses(module, kPasses, machine, options.get()));
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &buffer) !=
      0) {
    fail_to_compile(take(message));
  }
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> object(buffer);
  return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

class LoadedCode final : public NativeCode {
 public:
  explicit LoadedCode(LLVMOrcLLJITRef jit)
      : jit_(jit),
        tracker_(LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit))) {}
  ~LoadedCode() override {
    LLVMConsumeError(LLVMOrcResourceTrackerRemove(tracker_));
    LLVMOrcReleaseResourceTracker(tracker_);
  }
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  void load(std::string object, std::uint64_t serial) {
    const std::string name = fmt::format("frit_kernel_{:016x}", serial);
    object.replace(object.find(kEntryName), name.size(), name);
    check(LLVMOrcLLJITAddObjectFileWithRT(
        jit_, tracker_,
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "")));
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit_, &address, name.c_str()));
    entry_ = from_bits<Entry>(address);
  }

  Entry entry() const override { return entry_; }

 private:
  LLVMOrcLLJITRef jit_;
  LLVMOrcResourceTrackerRef tracker_;
  Entry entry_ = nullptr;
};

class OrcCompiler final : public Compiler {
 public:
  explicit OrcCompiler(LoadOrCompile load_or_compile) : load_or_compile_(load_or_compile) {
    if (LLVMInitializeNativeTarget() != 0 || LLVMInitializeNativeAsmPrinter() != 0) {
      fail_to_compile("it has no code generator for this machine");
    }
    check(LLVMOrcCreateLLJIT(&jit_, nullptr));
    // Without F16C, float16 conversions call the compiler's run-time library. An extension module's
    // libraries are not among the process's global symbols, which are all that ORC searches.
    LLVMOrcDefinitionGeneratorRef runtime_library = nullptr;
    LLVMConsumeError(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
        &runtime_library, platform::kCompilerRuntime, 0, nullptr, nullptr));
    if (runtime_library != nullptr)
      LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit_), runtime_library);
  }

  std::string describe() const override {
    return fmt::format("LLVM {} for {}", LLVM_VERSION_STRING, take(LLVMGetHostCPUName()));
  }

  std::unique_ptr<NativeCode> compile(const ir::Program& program, VectorUnit unit) override {
    const std::lock_guard lock(mutex_);
    auto code = std::make_unique<LoadedCode>(jit_);
    code->load(object_for(program, unit), ++loaded_);
    // The names of unloaded kernels would otherwise stay for ever.
    if (loaded_ % kLoadsBetweenSweeps == 0) {
      LLVMOrcSymbolStringPoolClearDeadEntries(
          LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(jit_)));
    }
    return code;
  }

 private:
  // The cache's key is the whole module as text, so no change to frit can make an entry stale.
  std::string object_for(const ir::Program& program, VectorUnit unit) {
    if (!targets_.contains(unit)) targets_.emplace(unit, make_target(unit));
    const TargetMachine& target = targets_.at(unit);
    const Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
    const Owned<LLVMModuleRef, LLVMDisposeModule> module(
        LLVMModuleCreateWithNameInContext("frit", context.get()));
    LLVMSetTarget(module.get(), LLVMOrcLLJITGetTripleString(jit_));
    LLVMSetDataLayout(module.get(), LLVMOrcLLJITGetDataLayoutStr(jit_));
    emit_program(Code(module.get(), std::string(kEntryName).c_str(), unit), program);

    return load_or_compile_(target.description + take(LLVMPrintModuleToString(module.get())),
                            [&] { return build_object(module.get(), target.machine.get()); });
  }

  LoadOrCompile load_or_compile_;
  std::mutex mutex_;
  LLVMOrcLLJITRef jit_ = nullptr;
  std::map<VectorUnit, TargetMachine> targets_;
  std::uint64_t loaded_ = 0;
};

}  // namespace

// It is never destroyed: other threads may run its code until the process is gone.
Compiler* frit_llvm_compiler(LoadOrCompile load_or_compile) {
  static auto* const compiler = new OrcCompiler(load_or_compile);
  return compiler;
}

}  // namespace frit::llvm_backend
