#pragma once

// What the libraries that frit opens are called on this system, and where they lie.

#include "platform/library.hpp"

namespace frit::platform {

/// The library of the functions that compiled code may call, such as `float16` conversions.
inline constexpr const char* kCompilerRuntime = "libgcc_s.so.1";

Library open_cuda_driver();
/// A library of the CUDA toolkit, such as "nvrtc", in the first of these major versions to exist.
Library open_cuda_library(std::string_view name, const std::vector<int>& versions);
/// Loads the builtins that lie beside this function of NVRTC's, if any do. NVRTC asks for them by
/// name alone, which fails for a folder that the system does not search.
void preload_nvrtc_builtins(const void* function, std::string_view version);
Library open_metal();
Library open_mpi();
Library open_nccl();
Library open_opencl();

}  // namespace frit::platform
