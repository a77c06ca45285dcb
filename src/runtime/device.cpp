#include "runtime/device.hpp"

#include <algorithm>
#include <atomic>
#include <limits>

namespace frit::runtime {
namespace {

/// A copy between two GPUs passes through the host in pieces of this size.
constexpr std::int64_t kStagingBytes = std::int64_t{16} << 20;

std::uint8_t next_serial() {
  static std::atomic<int> count = 0;
  const int serial = count++;
  internal_check(serial <= std::numeric_limits<std::uint8_t>::max(), "there are too many devices");
  return static_cast<std::uint8_t>(serial);
}

}  // namespace

Device::Device(std::string_view own_kind, int own_index, bool float64_works)
    : kind(own_kind),
      index(own_index),
      name(is_host() ? std::string(kind) : fmt::format("{}:{}", kind, index)),
      has_float64(float64_works),
      serial(next_serial()) {}

std::shared_ptr<Executable> Device::prepare(const SourceKernel&) {
  internal_error("this device has no language of its own");
}

void Device::multiply(const Matmul&, const std::byte*, const std::byte*, std::byte*,
                      const Epilogue*) {
  internal_error("this device has no library for matmuls");
}

void copy(Device& to, std::byte* target, Device& from, const std::byte* source,
          std::int64_t bytes) {
  if (from.is_host()) return to.allocator().making_room([&] { to.upload(target, source, bytes); });
  if (to.is_host())
    return from.allocator().making_room([&] { from.download(target, source, bytes); });
  if (to.copy_from_peer(target, from, source, bytes)) return;
  std::vector<std::byte> staging(static_cast<std::size_t>(std::min(bytes, kStagingBytes)));
  for (std::int64_t done = 0; done < bytes; done += kStagingBytes) {
    const std::int64_t piece = std::min(bytes - done, kStagingBytes);
    from.download(staging.data(), source + done, piece);
    to.upload(target + done, staging.data(), piece);
  }
}

}  // namespace frit::runtime
