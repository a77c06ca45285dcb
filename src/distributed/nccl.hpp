#pragma once

// NCCL, opened at run time, which moves CUDA tensors without the host's memory.

#include <array>
#include <string>

#include "distributed/transfer.hpp"
#include "frit/device.hpp"

namespace frit::distributed {

/// The communicator of this rank's one GPU. There is only one, which is never destroyed.
class Nccl {
 public:
  /// What rank 0 makes, and all ranks need to find each other.
  struct Id {
    std::array<char, 128> bytes{};
  };

  /// "found (...)" or "missing (...)".
  static std::string describe();
  static bool is_found();
  static Id new_id();

  /// All ranks must call it together.
  Nccl(Device device, const Id& id, int rank, int size);

  Device device() const { return device_; }

  /// Queues the round on frit's stream, whose order keeps the memory safe until it is done.
  void run(const Round& round) const;

 private:
  Device device_;
  void* communicator_ = nullptr;
};

}  // namespace frit::distributed
