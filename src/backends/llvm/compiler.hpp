#pragma once

// The LLVM back end is a module of its own, opened on first need, because loading LLVM takes longer
// than many programs run. This header is all that the rest of frit sees of it.

#include <memory>
#include <string>

#include "ir/core/program.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/settings.hpp"

namespace frit::llvm_backend {

/// Machine code, which is unloaded when this is destroyed.
class NativeCode {
 public:
  using Entry = void (*)(const Bits* arguments);

  virtual ~NativeCode() = default;
  virtual Entry entry() const = 0;
};

class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual std::string describe() const = 0;
  /// Builds a scheduled program, or takes it from the disk cache. Throws `DeviceError`.
  virtual std::unique_ptr<NativeCode> compile(const ir::Program& program,
                                              runtime::VectorUnit unit) = 0;
};

/// The module links nothing of frit's that has a state, so the disk cache is handed to it.
using LoadOrCompile = decltype(&runtime::load_or_compile);

/// Its one exported function.
extern "C" [[gnu::visibility("default")]] Compiler* frit_llvm_compiler(
    LoadOrCompile load_or_compile);

}  // namespace frit::llvm_backend
