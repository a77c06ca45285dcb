#include "backends/metal/staging.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace frit::metal {
namespace {

/// On a Mac, a copy's offsets and size must be multiples of this.
constexpr std::size_t kGrain = 4;
constexpr std::size_t kLargestPiece = std::size_t{64} << 20;

/// The host's copy of the whole grains that hold a range of a private buffer.
class StagingBuffer {
 public:
  StagingBuffer(Queue& queue, Id buffer, std::size_t offset, std::size_t size)
      : queue_(queue),
        buffer_(buffer),
        lead_(offset % kGrain),
        start_(offset - lead_),
        size_((lead_ + size + kGrain - 1) / kGrain * kGrain),
        staging_(new_buffer(send<Id>(buffer, "device"), size_, kSharedStorage)) {
    if (staging_ == nullptr) {
      fail<MemoryError>("metal: cannot allocate {} bytes for a copy to or from a GPU.", size_);
    }
  }

  std::byte* range() const { return send<std::byte*>(staging_.get(), "contents") + lead_; }
  std::size_t size() const { return size_; }
  void fetch() { copy(buffer_, start_, staging_.get(), 0); }
  void store() { copy(staging_.get(), 0, buffer_, start_); }

 private:
  void copy(Id from, Word from_offset, Id to, Word to_offset) {
    queue_.blit([&](Id encoder) {
      send(encoder, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:", from,
           from_offset, to, to_offset, Word{size_});
    });
  }

  const AutoreleasePool pool_;
  Queue& queue_;
  Id buffer_;
  std::size_t lead_, start_, size_;
  Owned staging_;
};

}  // namespace

Owned new_buffer(Id device, std::size_t size, Word storage) {
  return Owned(send<Id>(device, "newBufferWithLength:options:", Word{size}, storage));
}

void write_private(Queue& queue, Id buffer, std::size_t offset, std::span<const std::byte> host) {
  for (std::size_t done = 0; done < host.size(); done += kLargestPiece) {
    const std::size_t size = std::min(host.size() - done, kLargestPiece);
    StagingBuffer staged(queue, buffer, offset + done, size);
    if (staged.size() != size) staged.fetch();  // The bytes beside the range must stay as they are.
    std::memcpy(staged.range(), &host[done], size);
    staged.store();
  }
}

void read_private(Queue& queue, Id buffer, std::size_t offset, std::span<std::byte> host) {
  for (std::size_t done = 0; done < host.size(); done += kLargestPiece) {
    const std::size_t size = std::min(host.size() - done, kLargestPiece);
    StagingBuffer staged(queue, buffer, offset + done, size);
    staged.fetch();
    std::memcpy(&host[done], staged.range(), size);
  }
}

}  // namespace frit::metal
