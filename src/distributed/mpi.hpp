#pragma once

// Open MPI, opened at run time. Its handles are pointers, so none of its headers is needed.

#include <span>
#include <string>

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
  /// is interrupted, both buffers must stay for good.
  bool gather(std::span<const std::byte> own, std::byte* all, double seconds);

  /// The same for a round of transfers in host memory. It cannot be interrupted.
  bool run(const Round& round, double seconds);

  /// Keeps the process's end from waiting for other ranks. `mpirun` then stops them.
  static void abandon();

  int rank = 0, size = 1;

 private:
  using Handle = void*;

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const;
  bool wait(std::span<Handle> requests, double seconds, void (*while_waiting)()) const;

  platform::Library library_;
  Handle byte_type_, communicator_ = nullptr;
};

}  // namespace frit::distributed
