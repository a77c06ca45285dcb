#pragma once

// Tensors from one rank to another. Each is announced by a header, so a receiver need not know its
// shape. A rank that waits takes in whatever comes, so two that send to each other both go on.

#include <array>
#include <deque>
#include <list>
#include <optional>
#include <vector>

#include "distributed/mpi.hpp"
#include "frit/tensor.hpp"
#include "internal/blocks.hpp"

namespace frit::distributed {

class Mailbox {
 public:
  explicit Mailbox(Mpi& mpi) : mpi_(mpi), peers_(static_cast<std::size_t>(mpi.size)) {}

  /// Starts to send a block in the host's memory.
  void post(const internal::Block& block, int peer);
  /// Whether all that was posted has left.
  bool has_sent();

  /// The oldest tensor that has come whole from that rank.
  std::optional<Tensor> take(int peer);
  /// Whether that rank has ended, and all that it sent has been taken.
  bool is_drained(int peer) const { return has_ended(peer) && peers_[peer].arriving.empty(); }
  bool has_ended(int peer) const { return peers_[peer].has_ended; }

  /// Starts to receive all that has been announced.
  void collect();
  /// Tells the others that nothing more will come from this rank.
  void close();

 private:
  struct Header {
    /// Negative if the rank has ended.
    std::int32_t rank = -1;
    DType dtype = float32;
    std::array<std::int64_t, kMaxRank> extents{};
  };
  /// MPI may use its memory until its requests are done.
  struct Letter {
    Header header{};
    Tensor tensor{};
    Mpi::Requests requests{};
  };
  struct Peer {
    std::deque<Letter> arriving;
    bool has_ended = false;
  };

  Letter& announce(const Header& header, int peer);

  Mpi& mpi_;
  std::vector<Peer> peers_;
  std::list<Letter> leaving_;
};

}  // namespace frit::distributed
