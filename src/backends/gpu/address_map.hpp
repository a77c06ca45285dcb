#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

#include "base/dtype.hpp"
#include "base/error.hpp"

namespace frit::gpu {

/// frit refers to memory by address, but some drivers by an object for each block. This assigns
/// fake addresses, and maps any address within a block back to its object. Any thread may use it.
template <typename Object>
class AddressMap {
 public:
  struct Location {
    Object object;
    std::size_t offset;
  };

  /// The new block's address, which is not null, is aligned to 256 and is never given again.
  std::byte* insert(Object object, std::int64_t bytes) {
    const auto size = static_cast<Bits>(bytes);
    const std::lock_guard lock(mutex_);
    // The gap keeps a block's end from being the next one's start.
    const Bits start = std::exchange(next_, next_ + (size / kAlignment + 1) * kAlignment);
    blocks_.emplace(start, Allocation{std::move(object), size});
    return reinterpret_cast<std::byte*>(start);  // NOLINT(performance-no-int-to-ptr)
  }

  /// Forgets a block that `insert` gave.
  Object remove(const std::byte* block) {
    const std::lock_guard lock(mutex_);
    return std::move(blocks_.extract(reinterpret_cast<Bits>(block)).mapped().object);
  }

  /// The `bytes` from the address on must lie in one block.
  Location find(Bits address, std::int64_t bytes = 0) const {
    const std::lock_guard lock(mutex_);
    const auto after = blocks_.upper_bound(address);
    internal_check(after != blocks_.begin(), "an address is not the device's");
    const auto& [start, block] = *std::prev(after);
    internal_check(address - start + static_cast<Bits>(bytes) <= block.size,
                   "an address is not the device's");
    return {block.object, address - start};
  }

  Location find(const std::byte* address, std::int64_t bytes) const {
    return find(reinterpret_cast<Bits>(address), bytes);
  }

 private:
  static constexpr Bits kAlignment = 256;

  struct Allocation {
    Object object;
    Bits size;
  };

  mutable std::mutex mutex_;
  std::map<Bits, Allocation> blocks_;
  // Beyond the host's addresses, so that reading one by mistake faults at once.
  Bits next_ = Bits{1} << 54;
};

}  // namespace frit::gpu
