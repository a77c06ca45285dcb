#include "backends/cuda/uploader.hpp"

#include <algorithm>

namespace frit::cuda {

void Uploader::upload(const Current& current, std::byte* target, const std::byte* host,
                      std::int64_t bytes) {
  constexpr std::int64_t kAlignment = 64;
  const std::lock_guard lock(mutex_);
  for (std::int64_t done = 0; done < bytes;) {
    if (used_ == kPartBytes) move_on(current);
    Part& part = parts_[current_];
    if (part.memory == nullptr) current.call(driver().allocate_pinned, &part.memory, kPartBytes, 0);
    std::byte* const pinned = static_cast<std::byte*>(part.memory) + used_;
    const std::int64_t piece = std::min(bytes - done, kPartBytes - used_);
    std::copy_n(host + done, piece, pinned);
    current.call(driver().upload, address_of(target + done), pinned, piece, current.stream());
    used_ += divide_up(piece, kAlignment) * kAlignment;
    done += piece;
  }
}

void Uploader::move_on(const Current& current) {
  EventHandle& read = parts_[current_].read;
  if (read == nullptr) current.call(driver().create_event, &read, Driver::kUntimedEvent);
  current.call(driver().record_event, read, current.stream());
  const std::size_t next = (current_ + 1) % parts_.size();
  if (parts_[next].read != nullptr) current.call(driver().await_event, parts_[next].read);
  current_ = next;
  used_ = 0;
}

}  // namespace frit::cuda
