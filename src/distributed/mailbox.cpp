#include "distributed/mailbox.hpp"

#include <algorithm>

namespace frit::distributed {

Mailbox::Letter& Mailbox::announce(const Header& header, int peer) {
  Letter& letter = leaving_.emplace_back(Letter{header});
  mpi_.start_send({peer, reinterpret_cast<std::byte*>(&letter.header), sizeof(Header)},
                  Mpi::kHeader, letter.requests);
  return letter;
}

void Mailbox::post(const internal::Block& block, int peer) {
  const Tensor& x = block.tensor;
  Header header{static_cast<std::int32_t>(x.ndim()), x.dtype()};
  std::ranges::copy(x.shape(), header.extents.begin());
  Letter& letter = announce(header, peer);
  letter.tensor = x;
  mpi_.start_send({peer, block.address, bytes_of(x)}, Mpi::kLetter, letter.requests);
}

bool Mailbox::has_sent() {
  std::erase_if(leaving_, [&](Letter& letter) { return mpi_.are_done(letter.requests); });
  return leaving_.empty();
}

std::optional<Tensor> Mailbox::take(int peer) {
  std::deque<Letter>& arriving = peers_[peer].arriving;
  if (arriving.empty() || !mpi_.are_done(arriving.front().requests)) return std::nullopt;
  Tensor x = std::move(arriving.front().tensor);
  arriving.pop_front();
  return x;
}

void Mailbox::collect() {
  for (int peer = 0; peer < mpi_.size; ++peer) {
    for (Header header; mpi_.receive_if_sent(
             {peer, reinterpret_cast<std::byte*>(&header), sizeof(header)}, Mpi::kHeader);) {
      if (header.rank < 0) {
        peers_[peer].has_ended = true;
        continue;
      }
      const Shape shape(header.extents.begin(), header.extents.begin() + header.rank);
      const internal::Block block = internal::new_block(shape, header.dtype, "cpu");
      Letter& letter = peers_[peer].arriving.emplace_back(Letter{header, block.tensor});
      mpi_.start_receive({peer, block.address, bytes_of(block.tensor)}, Mpi::kLetter,
                         letter.requests);
    }
  }
}

void Mailbox::close() {
  for (int peer = 0; peer < mpi_.size; ++peer) {
    if (peer != mpi_.rank) announce({}, peer);
  }
}

}  // namespace frit::distributed
