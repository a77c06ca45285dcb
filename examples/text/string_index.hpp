#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace text {

/// Finds strings in a list, which must outlive it. It is one array with open addressing, since a
/// standard map's allocation for each of 400,000 entries would delay the first token.
class StringIndex {
 public:
  /// None of them is found until it is added.
  explicit StringIndex(std::span<const std::string> strings = {})
      : strings_(strings), slots_(std::bit_ceil(2 * strings.size() + 1)) {}

  /// Of equal strings, the last to be added is found.
  void add(std::size_t position) {
    const std::size_t hash = std::hash<std::string_view>()(strings_[position]);
    slots_[slot_of(strings_[position], hash)] = {tag_of(hash), static_cast<std::int32_t>(position)};
  }

  std::optional<std::size_t> find(std::string_view text) const {
    const Slot slot = slots_[slot_of(text, std::hash<std::string_view>()(text))];
    if (slot.position < 0) return std::nullopt;
    return slot.position;
  }

 private:
  struct Slot {
    /// More bits of the hash, which spare most comparisons.
    std::uint32_t tag = 0;
    std::int32_t position = -1;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash >> 32); }

  std::size_t slot_of(std::string_view text, std::size_t hash) const {
    for (std::size_t at = hash;; ++at) {
      at &= slots_.size() - 1;
      const auto [tag, position] = slots_[at];
      if (position < 0 ||
          (tag == tag_of(hash) && strings_[static_cast<std::size_t>(position)] == text))
        return at;
    }
  }

  std::span<const std::string> strings_;
  std::vector<Slot> slots_;
};

}  // namespace text
