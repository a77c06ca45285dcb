#include "platform/vendors.hpp"

#include "base/error.hpp"
#include "platform/process.hpp"

namespace frit::platform {
namespace {

/// Where pip puts one of NVIDIA's libraries: with its whole toolkit, or in a folder of its own.
std::vector<std::string> wheel_folders(std::string_view name, const std::vector<int>& toolkits) {
  std::vector<std::string> folders;
  for (const std::string& packages : package_folders()) {
    for (const int toolkit : toolkits)
      folders.push_back(fmt::format("{}/nvidia/cu{}/lib", packages, toolkit));
    folders.push_back(
        fmt::format("{}/nvidia/{}/lib", packages, name == "nvrtc" ? "cuda_nvrtc" : name));
  }
  return folders;
}

/// The libraries that this one opens by name alone, each after those that it needs.
std::vector<std::string> siblings_of(std::string_view name) {
  if (name == "cublas") return {"libcublasLt"};
  if (name != "cudnn") return {};
  return {"libcudnn_graph",
          "libcudnn_ops",
          "libcudnn_cnn",
          "libcudnn_heuristic",
          "libcudnn_engines_precompiled",
          "libcudnn_engines_runtime_compiled",
          "libcudnn_engines_tensor_ir"};
}

}  // namespace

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
  return Library(files, {wheel_folders(name, versions), folders}, siblings_of(name));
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
    return Library({"Metal"}, {.before_system = {"/System/Library/Frameworks/Metal.framework"}});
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
                 {.after_system = {"/usr/lib64/openmpi/lib", "/opt/homebrew/lib"}});
}

Library open_nccl() { return Library({"libnccl.so.2"}, {wheel_folders("nccl", {})}); }

Library open_opencl() {
  return Library({"libOpenCL.so.1", "OpenCL"},
                 {.before_system = {"/System/Library/Frameworks/OpenCL.framework"}});
}

}  // namespace frit::platform
