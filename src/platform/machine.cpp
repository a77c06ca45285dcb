#include "platform/machine.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#if defined(__GLIBC__)
#include <malloc.h>
#endif
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <algorithm>

namespace frit::platform {

VectorUnit widest_vector_unit() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? VectorUnit::kAvx512 : VectorUnit::kAvx2;
  }
#endif
  return VectorUnit::kBaseline;
}

bool has_byte_dot_product([[maybe_unused]] VectorUnit unit) {
#if defined(__x86_64__)
  if (unit == VectorUnit::kAvx512) return __builtin_cpu_supports("avx512vnni") != 0;
  return unit == VectorUnit::kAvx2 && __builtin_cpu_supports("avxvnni") != 0;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

int usable_cores() {
#if defined(__linux__)
  if (cpu_set_t allowed; sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

std::int64_t last_cache_bytes() {
  static const std::int64_t bytes = [] {
    constexpr std::int64_t kTypical = std::int64_t{32} << 20;
#if defined(_SC_LEVEL3_CACHE_SIZE)
    // A virtual machine is told of the whole processor's cache, of which it gets only a part.
    constexpr std::int64_t kMostPerCore = std::int64_t{4} << 20;
    if (const std::int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE); reported > 0)
      return std::min(reported, std::max(kTypical, kMostPerCore * sysconf(_SC_NPROCESSORS_ONLN)));
#endif
    return kTypical;
  }();
  return bytes;
}

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

// Maps one huge page too many, and gives back what lies before and after the aligned part.
std::byte* map_huge_pages(std::size_t bytes) {
  const std::size_t size = (bytes + page_size() - 1) / page_size() * page_size();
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

void unmap_pages(std::byte* start, std::size_t bytes) { munmap(start, bytes); }

void discard_pages(std::span<std::byte> part) {
  const std::size_t page = page_size();
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(part.data()) % page;
  if (part.size() > before)
    madvise(part.data() + before, (part.size() - before) / page * page, MADV_DONTNEED);
}

void trim_heap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

}  // namespace frit::platform
