#pragma once

// Facts about the machine that frit runs on.

#include <cstdint>
#include <string>

#include "backends/llvm/compiler.hpp"
#include "runtime/allocator.hpp"
#include "runtime/settings.hpp"

namespace frit::cpu {

/// The path of a file in the folder of the library that this code is in.
std::string beside_frit(std::string_view file);

/// The widest vector unit that the processor has and the settings allow.
runtime::VectorUnit vector_unit();

/// How much of the last level of cache this process can count on.
std::int64_t last_cache_bytes();

/// The heap for small blocks, and huge pages straight from the system for large ones.
runtime::MemorySource& host_memory();

struct CompilerModule {
  /// Null if the module could not be opened, and then `problem` says why.
  llvm_backend::Compiler* compiler = nullptr;
  std::string problem;
};

/// Opens the LLVM back end on the first call.
const CompilerModule& compiler_module();

}  // namespace frit::cpu
