#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace frit {

/// A cache key, as 64-bit words. Caches compare whole keys, so a hash collision only costs time.
using Key = std::vector<std::uint64_t>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::uint64_t hash = key.size();
    for (const std::uint64_t word : key) hash = (std::rotl(hash, 27) ^ word) * kGoldenRatio;
    return hash;
  }
};

inline void append(Key& key, std::string_view text) {
  key.push_back(text.size());
  const std::size_t first = key.size();
  key.resize(first + text.size() / sizeof(key[0]) + 1);
  std::ranges::copy(text, reinterpret_cast<char*>(&key[first]));
}

/// Writes a key over the previous one. A loop that repeats one key only compares, and never hashes.
class KeyWriter {
 public:
  explicit KeyWriter(Key& key) : key_(key), same_(key.data()), end_(same_ + key.size()) {}

  [[gnu::always_inline]] void add(std::uint64_t word) {
    if (same_ != end_ && *same_ == word) {
      ++same_;
    } else {
      cut_off();
      key_.push_back(word);
    }
  }

  [[gnu::always_inline]] void add_all(const auto& integers) {
    for (const auto each : integers) add(static_cast<std::uint64_t>(each));
  }

  /// Returns whether the key has changed.
  bool finish() {
    if (same_ != end_) cut_off();
    return has_changed_;
  }

 private:
  [[gnu::always_inline]] void cut_off() {
    if (std::exchange(has_changed_, true)) return;
    key_.resize(static_cast<std::size_t>(same_ - key_.data()));
    end_ = same_;
  }

  Key& key_;
  const std::uint64_t *same_, *end_;
  bool has_changed_ = false;
};

}  // namespace frit
