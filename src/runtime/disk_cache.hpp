#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace frit::runtime {

/// Compiled code that outlives the process. It never fails: whatever goes wrong with the
/// folder or an entry counts as a miss. Entries hold frit's version, their whole key and a
/// checksum. They appear atomically, and are ignored unless they belong to this user and nobody
/// else can write them.
class DiskCache {
 public:
  static constexpr std::uintmax_t kDefaultCapacity = std::uintmax_t{256} << 20;

  /// With an empty `directory`, it keeps nothing.
  explicit DiskCache(std::string directory, std::uintmax_t capacity = kDefaultCapacity);

  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view content) const;
  /// Deletes the oldest entries until the rest fit the capacity.
  void prune() const;

 private:
  std::string path_of(std::string_view key) const;

  std::string directory_;
  std::uintmax_t capacity_;
};

/// The machine code that the user's disk cache holds for the key, or else `compile()`, which is
/// counted and stored. The key must hold all that the code depends on.
std::string load_or_compile(std::string_view key, const std::function<std::string()>& compile);

}  // namespace frit::runtime
