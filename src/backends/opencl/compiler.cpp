#include "backends/opencl/compiler.hpp"

#include "runtime/counters.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/settings.hpp"

namespace frit::opencl {
namespace {

using Program = cl::Owned<cl::Program>;

// Without -w, some drivers print their warnings on the user's terminal.
const char* options_for(const Properties& properties) {
  return abilities_of(properties).exact_division
             ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
             : "-cl-std=CL1.2 -w";
}

cl::Status build(const Program& program, const Properties& properties) {
  return cl::api().build_program(program.get(), 1, &properties.device, options_for(properties),
                                 nullptr, nullptr);
}

Program from_source(const Compiler& compiler, const std::string& source) {
  const char* text = source.c_str();
  Program program = cl::create(compiler.name, cl::api().create_program_with_source,
                               compiler.context, 1, &text, nullptr);
  if (const cl::Status status = build(program, compiler.properties); status != cl::kSuccess) {
    fail<DeviceError>("{}: clBuildProgram failed with {}:\n{}", compiler.name, cl::name_of(status),
                      cl::ask_for_text(cl::api().get_program_build_info, program.get(),
                                       compiler.properties.device, cl::kProgramBuildLog));
  }
  return program;
}

/// Null if the driver refuses it.
Program from_binary(const Compiler& compiler, const std::string& binary) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const cl::Size size = binary.size();
  cl::Status status = cl::kSuccess;
  Program program(cl::api().create_program_with_binary(
      compiler.context, 1, &compiler.properties.device, &size, &bytes, nullptr, &status));
  if (status != cl::kSuccess || build(program, compiler.properties) != cl::kSuccess) return nullptr;
  return program;
}

/// Empty if the driver gives none.
std::string binary_of(const Program& program) {
  const auto ask = [&](cl::Uint what, auto& answer) {
    return cl::api().get_program_info(program.get(), what, sizeof answer,
                                      static_cast<void*>(&answer), nullptr) == cl::kSuccess;
  };
  cl::Size size = 0;
  if (!ask(cl::kProgramBinarySizes, size)) return "";
  std::string binary(size, '\0');
  char* target = binary.data();
  return ask(cl::kProgramBinaries, target) ? binary : "";
}

// PoCL has a disk cache of its own, and asked for a binary it generates all code a second time.
// That costs a row kernel 500 ms, and would save each later process only 30 ms.
bool binaries_pay(const Properties& properties) {
  return properties.platform_name != "Portable Computing Language";
}

Program load_or_build(const Compiler& compiler, const std::string& source) {
  const std::string& folder = runtime::settings().cache_directory;
  if (folder.empty() || !binaries_pay(compiler.properties)) {
    Program program = from_source(compiler, source);
    ++runtime::counters().native_compilations;
    return program;
  }
  const std::string key = compiler.cache_key(source);
  Program program;
  const auto build_afresh = [&] {
    program = from_source(compiler, source);
    return binary_of(program);
  };
  const std::string binary = runtime::load_or_compile(key, build_afresh);
  if (program == nullptr) program = from_binary(compiler, binary);
  if (program == nullptr) {
    runtime::DiskCache(folder).store(key, build_afresh());
    ++runtime::counters().native_compilations;
  }
  return program;
}

}  // namespace

cl::Owned<cl::Kernel> Compiler::compile(const std::string& source) const {
  const Program program = load_or_build(*this, source);
  // A kernel keeps its program alive.
  return cl::create(name, cl::api().create_kernel, program.get(), gpu::kEntryName);
}

std::string Compiler::cache_key(const std::string& source) const {
  return fmt::format("opencl\n{}\n{}\n{}\n{}\n{}\n{}\n{}", properties.platform_name,
                     properties.platform_version, properties.name, properties.device_version,
                     properties.driver_version, options_for(properties), source);
}

}  // namespace frit::opencl
