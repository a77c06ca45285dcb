#pragma once

// Running pending work, and looking inside.

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// Computes the tensors now, in one plan, so that they share work and kernels. Reading a value does
/// this by itself. On a GPU it returns once the work is queued: see `synchronize`.
void eval(std::span<const Tensor* const> tensors);
/// `eval` for a vector of tensors.
void eval(const std::vector<Tensor>& tensors);
/// `eval(a, b, c)`.
template <std::same_as<Tensor>... Rest>
void eval(const Tensor& first, const Rest&... rest) {
  const std::array<const Tensor*, 1 + sizeof...(Rest)> tensors{&first, &rest...};
  eval(tensors);
}

/// The steps that `eval` would run, as text for people to read. Nothing is computed.
std::string explain(const std::vector<Tensor>& tensors);
/// `explain(a, b, c)`.
template <std::same_as<Tensor>... Rest>
std::string explain(const Tensor& first, const Rest&... rest) {
  return explain(std::vector<Tensor>{first, rest...});
}

/// Counters for the whole process.
struct Stats {
  /// Steps run, except transfers. A kernel, a library call or a multi-stage reduction is one.
  std::int64_t launches = 0;
  /// Those launches that were matmuls.
  std::int64_t matmuls = 0;
  /// Kernels lowered to IR for the first time, on any tier.
  std::int64_t compilations = 0;
  /// Kernels built into machine code. Code that the disk cache supplies is not counted.
  std::int64_t native_compilations = 0;
  /// The bytes that frit has allocated for live tensors, on all devices.
  std::int64_t bytes_in_use = 0;
  /// The most that `bytes_in_use` has been since the start or `reset_peak_bytes`. With several
  /// devices, it is the sum of their peaks.
  std::int64_t peak_bytes = 0;
  /// Plans made. Work that repeats finds its plan in a cache.
  std::int64_t plans = 0;
};

/// The counters as they stand.
Stats stats();

/// Lowers `Stats::peak_bytes` to the bytes now in use.
void reset_peak_bytes();

/// Gives the memory that frit keeps for reuse back to the system, on every device. That also
/// happens by itself to memory that has been idle for some 19,000 evaluations.
void clear_cache();

/// The version, vector width and threads, and each back end and library as found or missing.
std::string info();

/// The release, as "major.minor.patch".
std::string version();

}  // namespace frit
#pragma GCC visibility pop
