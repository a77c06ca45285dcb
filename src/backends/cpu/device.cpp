#include "backends/cpu/device.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/engine/attention.hpp"
#include "backends/cpu/engine/convolution.hpp"
#include "backends/cpu/engine/matmul.hpp"
#include "backends/cpu/engine/quantized.hpp"
#include "backends/cpu/executable.hpp"
#include "backends/cpu/fft/transform.hpp"
#include "backends/cpu/host.hpp"
#include "backends/cpu/sort.hpp"
#include "runtime/exit.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu {
namespace {

std::string describe_compiler() {
  if (runtime::settings().jit == runtime::Jit::kOff) return "not used (FRIT_JIT=off)";
  if (runtime::is_exiting()) return "not used (the process is ending)";
  const auto& [compiler, problem] = compiler_module();
  if (!compiler) return fmt::format("missing ({})", problem);
  return fmt::format("found ({})", (*compiler)->describe());
}

class CpuDevice final : public runtime::Device {
 public:
  CpuDevice() : Device("cpu", 0, true) {
    add_convolutions(implementations);
    add_attention(implementations);
    add_dequantizing(implementations);
    add_integer_matmul(implementations);
    implementations.add<runtime::Fft>({.run = std::bind_front(transform, std::ref(allocator_))});
    implementations.add<runtime::Argsort>(
        {.run = [this](const runtime::Argsort& sort, const runtime::Addresses& at) {
          argsort(allocator_, sort, at.inputs[0], reinterpret_cast<std::int64_t*>(at.outputs[0]));
        }});
  }

  runtime::CachingAllocator& allocator() override { return allocator_; }

  using Device::prepare;
  std::shared_ptr<runtime::Executable> prepare(const ir::Kernel& kernel) override {
    return with_short_rows(kernel, make_transposing_executable(kernel));
  }
  std::shared_ptr<runtime::Executable> prepare(const ir::GridKernel& kernel) override {
    return make_grid_executable(kernel);
  }

  void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
                std::byte* result, const runtime::Epilogue* epilogue) override {
    cpu::multiply(matmul, a, b, result, epilogue);
  }

  void upload(std::byte* target, const std::byte* host, std::int64_t bytes) override {
    std::copy_n(host, bytes, target);
  }
  void download(std::byte* host, const std::byte* source, std::int64_t bytes) override {
    std::copy_n(source, bytes, host);
  }
  void synchronize() override {}

 private:
  runtime::CachingAllocator allocator_{host_memory(), "cpu", forget_filters};
};

}  // namespace

runtime::Device& device() {
  static auto* const instance = new CpuDevice();
  return *instance;
}

std::string describe() {
  const runtime::HoldOffForks while_libraries_load;
  constexpr std::array kUnits{"128 bits (baseline)", "256 bits (avx2)", "512 bits (avx512)"};
  return fmt::format("vector width: {}\nthreads: {}\ninterpreter: found (built in)\nllvm: {}\n",
                     kUnits[static_cast<std::size_t>(vector_unit())], runtime::thread_count(),
                     describe_compiler());
}

}  // namespace frit::cpu
