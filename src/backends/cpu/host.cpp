#include "backends/cpu/host.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <string_view>

namespace frit::cpu {
namespace {

using runtime::VectorUnit;

VectorUnit detect_vector_unit() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return VectorUnit::kBaseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? VectorUnit::kAvx512 : VectorUnit::kAvx2;
#else
  return VectorUnit::kBaseline;
#endif
}

/// Large blocks lie in huge pages. That saves page faults, and since the memory is then consecutive
/// for the caches too, a block cannot evict itself from them. They begin at different pages of the
/// first, for the reason that the allocator staggers what it cuts from them.
class HostMemory final : public runtime::MemorySource {
 public:
  std::byte* acquire(std::int64_t bytes) override {
    const auto size = static_cast<std::size_t>(bytes);
    if (size < kHugePage) return static_cast<std::byte*>(std::aligned_alloc(kCacheLine, size));
    const std::size_t offset = large_blocks_++ % kOffsets * page();
    std::byte* mapped = map_huge_pages((offset + size + page() - 1) / page() * page());
    return mapped == nullptr ? nullptr : mapped + offset;
  }

  void release(std::byte* block, std::int64_t bytes) override {
    const auto size = static_cast<std::size_t>(bytes);
    if (size < kHugePage) return std::free(block);
    const std::size_t before = reinterpret_cast<std::uintptr_t>(block) % kHugePage;
    munmap(block - before, before + size);
  }

  bool is_paged() const override { return true; }

  void discard(runtime::Arena::Span part) override {
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(part.data()) % page();
    if (part.size() > before)
      madvise(part.data() + before, (part.size() - before) / page() * page(), MADV_DONTNEED);
  }

 private:
  static constexpr std::size_t kCacheLine = 64;
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;
  static constexpr std::size_t kOffsets = 23;

  static std::size_t page() { return static_cast<std::size_t>(getpagesize()); }

  // Maps a huge page too many, and gives back what lies before and after the aligned part.
  static std::byte* map_huge_pages(std::size_t size) {
    void* mapped =
        mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
    std::byte* block = static_cast<std::byte*>(mapped) + before;
    if (before > 0) munmap(mapped, before);
    munmap(block + size, kHugePage - before);
#if defined(MADV_HUGEPAGE)
    madvise(block, size, MADV_HUGEPAGE);
#endif
    return block;
  }

  std::size_t large_blocks_ = 0;
};

CompilerModule open_compiler_module() {
  constexpr std::string_view kFile = FRIT_LLVM_MODULE;
  if (kFile.empty()) return {.problem = "frit was built without LLVM 19"};
  void* module = dlopen(beside_frit(kFile).c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* symbol = module == nullptr ? nullptr : dlsym(module, "frit_llvm_compiler");
  if (symbol == nullptr) return {.problem = dlerror()};
  try {
    return {reinterpret_cast<decltype(&llvm_backend::frit_llvm_compiler)>(symbol)(
                runtime::load_or_compile),
            ""};
  } catch (const DeviceError& error) {
    return {.problem = error.what()};
  }
}

}  // namespace

std::string beside_frit(std::string_view file) {
  static constexpr char kAnchor = 0;
  Dl_info library{};
  dladdr(&kAnchor, &library);
  std::string path = library.dli_fname == nullptr ? "" : library.dli_fname;
  return path.erase(path.rfind('/') + 1).append(file);
}

VectorUnit vector_unit() {
  static const VectorUnit detected = detect_vector_unit();
  return std::min(detected, runtime::settings().widest_unit);
}

std::int64_t last_cache_bytes() {
  static const std::int64_t bytes = [] {
    // A virtual machine is told of the whole processor's cache, of which it gets only a part.
    constexpr std::int64_t kTypical = std::int64_t{32} << 20, kMostPerCore = std::int64_t{4} << 20;
    const std::int64_t most = std::max(kTypical, kMostPerCore * sysconf(_SC_NPROCESSORS_ONLN));
#if defined(_SC_LEVEL3_CACHE_SIZE)
    if (const std::int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE); reported > 0)
      return std::min(reported, most);
#endif
    return kTypical;
  }();
  return bytes;
}

runtime::MemorySource& host_memory() {
  static auto* const memory = new HostMemory();
  return *memory;
}

const CompilerModule& compiler_module() {
  static const auto* const module = new CompilerModule(open_compiler_module());
  return *module;
}

}  // namespace frit::cpu
