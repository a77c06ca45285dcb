#pragma once

// The CPU back end's vector unit, memory and compiler.

#include "backends/llvm/compiler.hpp"
#include "platform/library.hpp"
#include "runtime/allocator.hpp"
#include "runtime/settings.hpp"

namespace frit::cpu {

/// The widest vector unit that the processor has and the settings allow.
runtime::VectorUnit vector_unit();

/// The heap for small blocks, and huge pages straight from the system for large ones.
runtime::MemorySource& host_memory();

/// Opens the LLVM back end on the first call.
const platform::Opened<llvm_backend::Compiler*>& compiler_module();

}  // namespace frit::cpu
