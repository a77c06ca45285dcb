#pragma once

// This process among the others. Before any data moves, the ranks tell each other what they are
// about to do, so a disagreement is an error on all of them and never a hang.

#include <array>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "distributed/mailbox.hpp"
#include "distributed/mpi.hpp"
#include "distributed/nccl.hpp"
#include "internal/blocks.hpp"

namespace frit::distributed {

/// A collective as the user called it.
struct Call {
  std::string op;
  /// All that must be the same on every rank, such as " of float32 (2, 3)".
  std::string details;
  double timeout = 0;
};

/// How blocks of one size go round.
enum class Pattern : std::uint8_t {
  kGather,     ///< Each rank's one block goes to all.
  kTranspose,  ///< Each rank has a block for every rank.
  kScatter,    ///< So has the root, and the others' are not read.
};

class Job {
 public:
  /// Null unless `mpirun` has started several processes. The first call joins them.
  static Job* current();

  int rank() const { return mpi_.rank; }
  int size() const { return mpi_.size; }

  /// Throws on all ranks unless all make the same call.
  void agree(const Call& call);

  /// Whether the last call that the ranks compared was of this collective on all of them.
  bool all_called(std::string_view op) const;

  /// Agrees on the call, and sends `x` by the pattern. The blocks that arrive make up a tensor of
  /// that shape, which has no history.
  Tensor exchange(const Call& call, const Tensor& x, Pattern pattern, const Shape& shape,
                  int root = 0);

  /// These two go through the host's memory, and need no agreement.
  void send(const Call& call, const Tensor& x, int peer);
  Tensor receive(const Call& call, int peer);

  /// Whether another thread than MPI's first may make collectives.
  bool allows_threads() const { return mpi_.allows_threads(); }

  /// Does work for the call. If that throws, the others learn that this rank cannot make the call.
  void reporting_failure(const Call& call, const std::function<void()>& work);

 private:
  enum class Status : std::uint8_t { kReady, kFailed, kEnded };

  /// What a rank tells the others.
  struct Notice {
    Status status = Status::kReady;
    /// Which one it could use NCCL on, or 0.
    std::uint64_t gpu = 0;
    /// Of the whole text, which may be cut.
    std::uint64_t digest = 0;
    std::array<char, 240> text{};
  };

  Job();
  void report_failure(const Call& call, const Error& error) noexcept;
  void check_usable(const Call& call) const;
  /// Fills `notices_`.
  void announce(const Call& call, Status status, std::uint64_t gpu = 0);
  void check_notices(const Call& call);
  bool can_use_nccl(Device device) const;
  /// Whether each rank's notice names a GPU that no other's does. NCCL takes no others.
  bool have_own_gpus() const;
  void start_nccl(const Call& call, Device device);
  void move_on_host(const Call& call, const Round& round);
  void wait_for_peer(const Call& call, int peer, const std::function<bool()>& is_done);
  [[noreturn]] void give_up(const Call& call);
  void leave() noexcept;

  std::recursive_mutex mutex_;
  Mpi mpi_;
  Mailbox mailbox_{mpi_};
  std::optional<Nccl> nccl_;
  Nccl::Id nccl_id_;
  const int process_;
  // MPI may use these at any time after a wait that did not finish.
  Notice own_;
  std::vector<Notice> notices_;
  std::vector<Tensor> in_transit_;
  /// Why no more collectives can run, if so.
  std::string problem_;
  /// Whether all ranks know that one has ended, so that they can finalise MPI together.
  bool is_over_ = false;
};

}  // namespace frit::distributed
