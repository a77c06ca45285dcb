#pragma once

#include <cstdint>

namespace frit::runtime {

/// While one is alive, this thread rounds to nearest, keeps subnormals and traps nothing. Another
/// library may have chosen otherwise, for some threads or for all.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    if (differs()) write(kStandard);
  }
  ~StandardFloatMode() {
    if (differs()) write(before_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kStandard = 0x1f80, kStatusFlags = 0x3f;
  static std::uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kStandard = 0, kStatusFlags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kStandard = 0, kStatusFlags = 0;
  static std::uint64_t read() { return kStandard; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  bool differs() const { return (before_ & ~kStatusFlags) != kStandard; }

  std::uint64_t before_ = read();
};

}  // namespace frit::runtime
