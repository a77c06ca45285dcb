#pragma once

// Seeds for the streams of random numbers that frit sets apart from a user's. None of this is for
// users, but what a seed gives is, so neither the formula nor the numbers here may change.

#include <cstdint>
#include <initializer_list>

namespace frit::internal {

/// Who draws from a derived stream.
enum class StreamUser : std::uint8_t { kBatches = 1, kForkedChild = 2, kRank = 3 };

/// A seed that is unrelated to the words, and to what other words or users give. Each word passes
/// through a step of SplitMix64.
constexpr std::uint64_t derived_seed(StreamUser user, std::initializer_list<std::uint64_t> words) {
  std::uint64_t seed = static_cast<std::uint64_t>(user) * 0xD1B54A32D192ED03;
  for (const std::uint64_t word : words) {
    seed = (seed ^ word) + 0x9E3779B97F4A7C15;
    seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9;
    seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EB;
    seed ^= seed >> 31;
  }
  return seed;
}

}  // namespace frit::internal
