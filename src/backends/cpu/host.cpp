#include "backends/cpu/host.hpp"

#include <algorithm>
#include <cstdlib>

#include "dependencies.hpp"
#include "platform/machine.hpp"

namespace frit::cpu {
namespace {

using platform::kHugePage;

/// Large blocks lie in huge pages. That saves page faults, and makes a block physically contiguous,
/// so that it cannot evict itself from the caches. Each starts at a different small page of its
/// first huge one, so that blocks differ in the low bits of their addresses.
class HostMemory final : public runtime::MemorySource {
 public:
  std::byte* acquire(std::int64_t bytes) override {
    const auto size = static_cast<std::size_t>(bytes);
    if (size < kHugePage) return static_cast<std::byte*>(std::aligned_alloc(kBlockAlignment, size));
    const std::size_t offset = large_blocks_++ % kOffsets * platform::page_size();
    std::byte* mapped = platform::map_huge_pages(offset + size);
    return mapped == nullptr ? nullptr : mapped + offset;
  }

  void release(std::byte* block, std::int64_t bytes) override {
    const auto size = static_cast<std::size_t>(bytes);
    if (size < kHugePage) return std::free(block);
    const std::size_t before = reinterpret_cast<std::uintptr_t>(block) % kHugePage;
    platform::unmap_pages(block - before, before + size);
  }

  bool is_paged() const override { return true; }

  void discard(runtime::Arena::Span part) override { platform::discard_pages(part); }

 private:
  static constexpr std::size_t kBlockAlignment = 64;
  static constexpr std::size_t kOffsets = 23;

  std::size_t large_blocks_ = 0;
};

}  // namespace

runtime::VectorUnit vector_unit() {
  static const runtime::VectorUnit detected = platform::widest_vector_unit();
  return std::min(detected, runtime::settings().widest_unit);
}

runtime::MemorySource& host_memory() {
  static auto* const memory = new HostMemory();
  return *memory;
}

const platform::Opened<llvm_backend::Compiler*>& compiler_module() {
  return platform::open_once([] {
    if (std::string_view(FRIT_LLVM_MODULE).empty())
      fail<DeviceError>("frit was built without LLVM 19");
    const platform::Symbol<decltype(llvm_backend::frit_llvm_compiler)> open(
        platform::Library::beside_frit(FRIT_LLVM_MODULE), "frit_llvm_compiler");
    return open(runtime::load_or_compile);
  });
}

}  // namespace frit::cpu
