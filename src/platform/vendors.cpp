#include "platform/vendors.hpp"

#include "base/error.hpp"
#include "platform/process.hpp"

namespace frit::platform {

Library open_cblas(const std::string& found_by_build) {
  try {
    return Library::beside_frit("libfrit_cblas.so");
  } catch (const DeviceError&) {
    return Library::at(found_by_build);
  }
}

Library open_cuda_driver() { return Library({"libcuda.so.1"}); }

Library open_cuda_library(std::string_view name, const std::vector<int>& versions) {
  std::vector<std::string> files, folders;
  for (const int version : versions) files.push_back(fmt::format("lib{}.so.{}", name, version));
  for (const std::string_view root :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string_view("/usr/local/cuda")}) {
    if (root.empty()) continue;
    for (const char* folder : {"lib64", "lib"})
      folders.push_back(fmt::format("{}/{}", root, folder));
  }
  return Library(files, folders);
}

void preload_nvrtc_builtins(const void* function, std::string_view version) {
  try {
    Library::at(fmt::format("libnvrtc-builtins.so.{}", version), function);
  } catch (const DeviceError&) {
    return;  // NVRTC itself reports them missing.
  }
}

Library open_metal() {
  try {
    return Library({"Metal"}, {"/System/Library/Frameworks/Metal.framework"});
  } catch ([[maybe_unused]] const DeviceError& error) {
#if defined(__APPLE__)
    throw;
#else
    fail<DeviceError>("it needs macOS: {}", error.what());
#endif
  }
}

Library open_mpi() {
  return Library({"libmpi.so.40", "libmpi.40.dylib"},
                 {"/usr/lib64/openmpi/lib", "/opt/homebrew/lib"});
}

Library open_nccl() { return Library({"libnccl.so.2"}); }

Library open_opencl() {
  return Library({"libOpenCL.so.1", "OpenCL"}, {"/System/Library/Frameworks/OpenCL.framework"});
}

}  // namespace frit::platform
