#pragma once

// Open MPI, opened at run time. Its handles are pointers, so none of its headers is needed.

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "distributed/transfer.hpp"
#include "platform/library.hpp"

namespace frit::distributed {

class Mpi {
 public:
  /// Starts MPI, unless the program has. `at_end` is called when it is about to be finalised.
  explicit Mpi(void (*at_end)());

  /// "found (...)" or "missing (...)". It starts nothing.
  static std::string describe();

  /// Gives each rank's `own` bytes, in their order. False if `seconds` pass first. If it fails or
  /// is interrupted, both buffers must stay for good. It calls `meanwhile` now and then.
  bool gather(std::span<const std::byte> own, std::byte* all, double seconds,
              const std::function<void()>& meanwhile);

  /// The same for a round of transfers in host memory. It cannot be interrupted.
  bool run(const Round& round, double seconds);

  /// Messages of one tag between two ranks arrive in order.
  enum Tag : std::uint8_t { kRound, kHeader, kLetter };
  using Requests = std::vector<void*>;

  void start_send(const Transfer& transfer, Tag tag, Requests& requests) const {
    start("MPI_Isend", transfer, tag, requests);
  }
  void start_receive(const Transfer& transfer, Tag tag, Requests& requests) const {
    start("MPI_Irecv", transfer, tag, requests);
  }
  bool are_done(Requests& requests) const;
  /// For a short message. False if none has come.
  bool receive_if_sent(const Transfer& transfer, Tag tag) const;

  /// Polls, which is what moves MPI's messages. False if `seconds` pass first.
  static bool wait_until(const std::function<bool()>& is_done, double seconds,
                         bool is_interruptible);
  /// From now on, this thread's waits leave its core to others, and throw once the flag is set.
  static void wait_in_background(const std::atomic<bool>& is_stopped);
  bool allows_threads() const;

  /// Keeps the process's end from waiting for other ranks. `mpirun` then stops them.
  static void abandon();

  int rank = 0, size = 1;

 private:
  using Handle = void*;

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const;
  void start(const char* name, const Transfer& transfer, Tag tag, Requests& requests) const;

  platform::Library library_;
  Handle byte_type_, communicator_ = nullptr;
};

}  // namespace frit::distributed
