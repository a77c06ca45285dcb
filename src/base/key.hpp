#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace frit {

/// A cache key, as 64-bit words. Caches compare whole keys, so a hash collision only costs time.
using Key = std::vector<std::uint64_t>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::uint64_t hash = key.size();
    for (const std::uint64_t word : key) {
      hash = (hash ^ word) * kGoldenRatio;
      hash ^= hash >> 32;
    }
    return hash;
  }
};

}  // namespace frit
